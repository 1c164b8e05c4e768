-- Ada's ways to store a value otherwise than C would.
with System;

procedure Ranges is
   type Color is (Red, Green, Blue);
   type Sparse is (One, Eight);
   for Sparse use (One => 1, Eight => 8);
   type Small is range 1 .. 10;
   type Biased is range 100 .. 107 with Size => 3;
   type Fixed is delta 0.125 range -10.0 .. 10.0;
   type Rows is array (-1 .. 0, 2 .. 4) of Integer;
   type Columns is array (1 .. 2, 1 .. 3) of Integer with Convention => Fortran;
   type Bits is array (1 .. 10) of Boolean with Pack;
   type By_Sparse is array (Sparse) of Integer;
   type Tight is record
      Low : Biased;
      High : Small;
   end record with Pack;
   type Wire is record
      Length : Short_Integer;
      Limit : Natural;
   end record with Bit_Order => System.High_Order_First, Scalar_Storage_Order => System.High_Order_First;

   R : Rows := ((1, 2, 3), (4, 5, 6)) with Volatile;
   C : Columns := ((11, 12, 13), (21, 22, 23)) with Volatile;
   B : Bits := (2 | 10 => True, others => False) with Volatile;
   G : By_Sparse := (1, 2) with Volatile;
   T : Tight := (101, 9) with Volatile;
   W : Wire := (1500, 70000) with Volatile;
   F : Fixed := 1.5 with Volatile;
   S : String (1 .. 3) := "abc" with Volatile;
   Hue : Color range Green .. Blue := Blue with Volatile;
begin
   F := 2.0; -- /* ready */
end Ranges;
