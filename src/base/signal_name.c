#include "base/signal_name.h"

#include <signal.h>
#include <stdio.h>

#include "base/memory.h"

#define NAMED(name) [SIG##name] = #name

const char *signal_name(int number, char name[SIGNAL_NAME_SIZE])
{
	/* sigabbrev_np() needs glibc 2.32. */
	static const char *const names[] = {
		NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),	NAMED(TRAP), NAMED(ABRT),
		NAMED(BUS),  NAMED(FPE),    NAMED(KILL), NAMED(USR1),	NAMED(SEGV), NAMED(USR2),
		NAMED(PIPE), NAMED(ALRM),   NAMED(TERM), NAMED(STKFLT), NAMED(CHLD), NAMED(CONT),
		NAMED(STOP), NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),	NAMED(URG),  NAMED(XCPU),
		NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF), NAMED(WINCH),	NAMED(IO),   NAMED(PWR),
		NAMED(SYS),
	};
	if ((size_t)number < COUNT_OF(names) && names[number])
		snprintf(name, SIGNAL_NAME_SIZE, "SIG%s", names[number]);
	else if (number == SIGRTMIN)
		snprintf(name, SIGNAL_NAME_SIZE, "SIGRTMIN");
	else if (number > SIGRTMIN)
		snprintf(name, SIGNAL_NAME_SIZE, "SIGRTMIN+%d", number - SIGRTMIN);
	else
		snprintf(name, SIGNAL_NAME_SIZE, "SIG%d", number);
	return name;
}
