! Parameters by reference, arrays from 1 and in column order, and an array behind a descriptor.
module shapes
contains
  function work(n, step, by_value, grid, name, open, shaped, absent) result(total)
    integer :: n, grid(2, 3), open(n), shaped(:), total
    real(8) :: step
    integer, value :: by_value
    character(len=5) :: name
    integer, optional :: absent
    real, save :: around(-1:1) = [1.5, 2.5, 3.5]
    print *, n, step, by_value, grid, name, open, shaped, around, present(absent)
    around(0) = 0
    total = n + by_value
  end function
end module

program arrays
  use shapes
  integer :: grid(2, 3) = reshape([11, 21, 12, 22, 13, 23], [2, 3]), list(3) = [10, 20, 30]
  list(1) = work(3, 0.25d0, 4, grid, "hello", list, list(1:3:2))
end program
