/*
 * libsonde cannot walk a stack safely by itself: it has no tables, and does not see memory or libraries go.
 * So when a tracepoint is to have a backtrace, Sonde brings its runtime into the process, and hooks the
 * function below. Where it cannot, a backtrace has only its first frame, and says so.
 */
#include "model/backtrace.h"

#include "tracepoint/library.h"

/* The hook runs before the first instruction. Being volatile, the question may change unseen. */
__attribute__((noinline, section(STACK_QUESTION_SECTION))) static void
put_question(volatile struct stack_question *question)
{
	if (question->is_answered || question->pattern)
		return;
	struct backtrace_head head = { BACKTRACE_NOT_FOLLOWED, BACKTRACE_INNERMOST, 0 };
	question->answer = backtrace_put_first((uint8_t *)(uintptr_t)question->to, head, question->site - 1);
	question->is_answered = true;
}

enum value_status backtrace_ask(const struct hit *hit, const struct op *op, uint64_t *value)
{
	/* A call through this pointer keeps to the calling convention, whatever the compiler would like. */
	void (*volatile put)(volatile struct stack_question *) = put_question;
	struct stack_question question = { .site = (uintptr_t)hit->site };
	if (op->code == OP_PUT_BACKTRACE) {
		question.depth = (uint64_t)op->value;
		question.to = *value;
	} else {
		question.pattern = (uint64_t)op->value | 1;
	}
	put(&question);
	*value = question.answer;
	return question.is_answered ? VALUE_OK : VALUE_UNSUPPORTED;
}
