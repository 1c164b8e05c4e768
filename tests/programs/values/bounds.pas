{ Pascal's bounds, packing and parameters by reference. }
program bounds;

type
  flags = bitpacked array[0..9] of boolean;

var
  grid: array[-1..0, 2..4] of longint = ((1, 2, 3), (4, 5, 6));
  bits: flags;
  money: currency = 1.5;
  precise: extended = 2.5;
  total: longint = 5;

function add(var sum: longint; more: longint): longint;
begin
  sum := sum + more;
  add := sum
end;

begin
  bits[1] := true;
  bits[9] := true;
  add(total, grid[0, 2] + trunc(money + precise) - 4)
end.
