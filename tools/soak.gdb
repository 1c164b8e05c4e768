# The soak's debugger: runs to the breakpoint on a probed function, steps into the hit, and shows each stack.
handle all nostop noprint pass
handle SIG33 nostop noprint pass
continue
delete
set scheduler-locking on
set $steps = 0
while $steps < 60
  stepi
  backtrace
  set $steps = $steps + 1
end
detach
