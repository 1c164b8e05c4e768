/* sonde doctor: what works on this machine, and how to mend the rest. */
#include "cli/doctor.h"
#include "cli/options.h"

static const struct check {
	const char *name;
	struct finding (*run)(void);
} checks[] = {
	{ "ptrace", doctor_ptrace },
	{ "writing code", doctor_code_writes },
	{ "seccomp", doctor_seccomp },
	{ "clock", doctor_clock },
	{ "rseq", doctor_rseq },
	{ "shared memory", doctor_shared_memory },
	{ "tracefs", doctor_tracefs },
	{ "debug information", doctor_debug_information },
	{ "self-test: launch", doctor_try_launching },
	{ "self-test: attach", doctor_try_attaching },
};

static enum health report(const struct check *check)
{
	static const char *const words[] = { "ok", "limited", "BROKEN" };
	struct finding finding = check->run();
	printf("%-9s%-19s%s\n", words[finding.health], check->name, finding.text);
	if (finding.cure)
		printf("%28scure: %s\n", "", finding.cure);
	fflush(stdout);
	free(finding.text);
	free(finding.cure);
	return finding.health;
}

static int run(int argc, char **argv)
{
	bool is_subject = false;
	const struct flag flags[] = { { "subject", 0, FLAG_SWITCH, .target = &is_subject }, { 0 } };
	if (error_report(options_parse(&doctor_command, argc, argv, flags)))
		return EXIT_FAILURE;
	if (is_subject)
		return doctor_subject();
	if (optind < argc) {
		say("'sonde doctor' takes no arguments, but got '%s'; see 'sonde doctor --help'",
		    argv[optind]);
		return EXIT_FAILURE;
	}
	bool works = true;
	for (size_t i = 0; i < COUNT_OF(checks); i++)
		works &= report(&checks[i]) != HEALTH_BROKEN;
	puts(works ? "\nSonde can record here." : "\nSonde cannot record here.");
	return works ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check what works on this machine, and how to mend the rest",
	.help = "Usage: sonde doctor\n\n"
		"Checks the ptrace policy, writing to code, seccomp, the clock, rseq, shared memory, tracefs "
		"and\n"
		"debug information, then records a few probes in children of its own. It leaves nothing "
		"behind.\n"
		"Run it as the user, and in the container, that you will record from.\n\n"
		"  ok        works\n"
		"  limited   recording works, but is slower or can do less; a cure follows\n"
		"  BROKEN    nothing can be recorded; a cure follows, and the exit status is 1\n\n"
		"Examples:\n"
		"  sonde doctor\n"
		"  sudo sonde doctor\n",
	.run = run,
};
