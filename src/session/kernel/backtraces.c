/*
 * Turns the kernel's stack for an event into a backtrace (model/backtrace.h). The kernel's list begins inside
 * its own tracer, and does not say why it ends. Its addresses mean nothing after a reboot, so the name of
 * each goes into the trace when it is first met.
 */
#include "base/quantity.h"
#include "ctf/loads.h"
#include "kernel/stacks.h"
#include "model/backtrace.h"
#include "session/kernel/state.h"

/* A stack follows its event within microseconds, unless a hypervisor takes the CPU away in between. */
#define LONGEST_WAIT (500 * MILLISECOND)
#define NAP (50 * MICROSECOND)

/* Whether the kernel may have dropped records of this CPU since that time. */
static bool may_have_lost(const struct recorder *recorder, struct kernel_stream *stream, uint64_t time)
{
	uint64_t lost = kernel_pages_lost(&stream->pages);
	if (lost != stream->lost_when_checked)
		stream->loss_seen_at = clock_read(recorder->clock);
	stream->lost_when_checked = lost;
	return stream->loss_seen_at >= time;
}

static bool find_stack(const struct recorder *recorder, struct kernel_stream *stream,
		       struct cursor *addresses)
{
	uint64_t time = stream->pages.time;
	for (;; sleep_for(NAP)) {
		uint64_t now = clock_read(recorder->clock);
		enum kernel_stack_search result =
			kernel_stack_find(&stream->pages, &recorder->kernel->stack_format, addresses);
		if (result == KERNEL_STACK_FOUND || result == KERNEL_STACK_MISSING)
			return result == KERNEL_STACK_FOUND;
		if (may_have_lost(recorder, stream, time))
			return false;
		if (result == KERNEL_STACK_IN_LATER_PAGE)
			return true;
		if ((unsigned __int128)(now - time) * trace_clock_scale(recorder->clock) >> 32 > LONGEST_WAIT)
			return false;
	}
}

struct backtrace_writer {
	struct recorder *recorder;
	uint64_t now;
	uint8_t *to;
	size_t depth;
	struct backtrace_head head;
	enum kernel_code last; /* of the last frame */
};

static struct kernel_place *place_at(const struct backtrace_writer *writer, uint64_t address)
{
	struct kernel_recorder *kernel = writer->recorder->kernel;
	return kernel_place_at(&kernel->places, address, kernel->current.time, writer->now);
}

static bool put_word(struct backtrace_writer *writer, uint64_t word)
{
	if (writer->head.count == writer->depth) {
		writer->head.end = BACKTRACE_DEPTH;
		return false;
	}
	memcpy(writer->to + backtrace_size(writer->head.count++), &word, sizeof(word));
	return true;
}

/* Returns false if the backtrace ends here. */
static bool put_frame(struct backtrace_writer *writer, uint64_t address)
{
	bool was_interrupted = writer->last == KERNEL_CODE_INTERRUPT;
	uint64_t instruction = address - (writer->head.count && !was_interrupted);
	struct kernel_place *place = place_at(writer, instruction);
	if (place->code == KERNEL_CODE_DIVERTED && writer->head.count && !was_interrupted) {
		writer->head.end = BACKTRACE_NO_RETURN_ADDRESS;
		return false;
	}
	if ((was_interrupted && !put_word(writer, BACKTRACE_SIGNAL)) || !put_word(writer, address))
		return false;
	writer->last = place->code;
	if (!place->is_noted)
		load_log_add_kernel_place(&writer->recorder->catalog.loads,
					  &(struct ctf_kernel_place){ writer->recorder->kernel->current.time,
								      instruction, place->offset,
								      place->function, place->module });
	place->is_noted = true;
	return true;
}

/* A trampoline has no name, and belongs to the tracer if more of the tracer follows. */
static void skip_tracer(const struct backtrace_writer *writer, struct cursor *addresses)
{
	for (struct cursor rest = *addresses; cursor_left(&rest);) {
		enum kernel_code code = place_at(writer, cursor_unsigned(&rest, sizeof(uint64_t)) - 1)->code;
		if (code == KERNEL_CODE_TRACER)
			*addresses = rest;
		else if (code != KERNEL_CODE_UNKNOWN)
			return;
	}
}

static void put_frames(struct backtrace_writer *writer, const struct kernel_source *source,
		       struct kernel_record record, struct cursor addresses)
{
	enum kernel_probe_kind kind =
		source->definitions ? source->definitions->lines.items[source->line].line.kind : KERNEL_PROBE;
	uint64_t probed = kind == KERNEL_PROBE
				  ? kernel_record_number(&source->format, record, "__probe_ip", 0)
			  : kind == KERNEL_RETURN_PROBE
				  ? kernel_record_number(&source->format, record, "__probe_func", 0)
				  : 0;
	if (!probed)
		skip_tracer(writer, &addresses);
	if (!cursor_left(&addresses))
		return;
	/* From a kprobe's registers, this is just past its breakpoint. Anything else is a return address. */
	uint64_t first = cursor_unsigned(&addresses, sizeof(first));
	put_frame(writer, probed ?: first - 1);
	/* At a return, old kernels begin in the trampoline and lose their way, but the record has the caller.
	 */
	if (kind == KERNEL_RETURN_PROBE && place_at(writer, first - 1)->code == KERNEL_CODE_DIVERTED) {
		put_frame(writer, kernel_record_number(&source->format, record, "__probe_ret_ip", 0));
		return;
	}
	for (bool goes_on = kind != KERNEL_RETURN_PROBE || put_frame(writer, first);
	     goes_on && cursor_left(&addresses);)
		goes_on = put_frame(writer, cursor_unsigned(&addresses, sizeof(uint64_t)));
}

size_t kernel_put_backtrace(void *context, uint8_t *to, size_t depth)
{
	struct recorder *recorder = context;
	const struct kernel_raw_hit *hit = &recorder->kernel->hit;
	struct backtrace_writer writer = { recorder, .to = to, .depth = depth,
					   .head = { .end = BACKTRACE_NO_TABLE,
						     .inlined = BACKTRACE_INNERMOST } };
	struct cursor addresses;
	if (hit->source->event.kind == KERNEL_DUMP) {
		writer.head.end = BACKTRACE_UNSUPPORTED;
	} else if (!find_stack(recorder, hit->stream, &addresses)) {
		writer.head.end = BACKTRACE_LOST;
	} else {
		writer.now = clock_read(recorder->clock);
		put_frames(&writer, hit->source, hit->record, addresses);
	}
	if (writer.head.end == BACKTRACE_NO_TABLE &&
	    (writer.last == KERNEL_CODE_ROOT || writer.last == KERNEL_CODE_INTERRUPT))
		writer.head.end = BACKTRACE_COMPLETE;
	memcpy(to, &writer.head, sizeof(writer.head));
	return backtrace_size(writer.head.count);
}

struct error *kernel_prepare_backtraces(struct recorder *recorder, const struct kernel_subscriptions *of)
{
	struct kernel_recorder *kernel = recorder->kernel;
	vec_for_each(line, &of->definitions.lines) {
		if (line->line.kind == KERNEL_UPROBE || line->line.kind == KERNEL_RETURN_UPROBE)
			return error_new(
				ERROR_UNSUPPORTED,
				"a uprobe has no backtrace, since the kernel would give its own stack "
				"and not the program's; use --probe or --function");
	}
	if (kernel->places.access)
		return NULL;
	struct kernel_format format;
	TRY(error_prefix(kernel_format_read(kernel->sources.access, KERNEL_STACK_EVENT,
					    &kernel->sources.arena, &format),
			 "this kernel gives no backtraces"));
	if (!kernel_stack_format_is_known(&format))
		return error_new(ERROR_UNSUPPORTED, "this kernel writes its stacks in a form that Sonde does "
						    "not know; record without backtraces");
	struct kernel_places places;
	TRY(kernel_places_init(&places, kernel->sources.access));
	scoped_lock(&recorder->lock);
	kernel->stack_format = format;
	kernel->places = places;
	return NULL;
}
