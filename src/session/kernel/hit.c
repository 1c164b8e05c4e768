/* Handles one raw record: updates the table of threads, finds a rule that takes it, and encodes it. */
#include <sched.h>

#include "session/kernel/state.h"

static const char *name_in(const struct kernel_source *source, struct kernel_record record, const char *name,
			   char text[CONTEXT_NAME_SIZE])
{
	const struct kernel_field *field = kernel_format_field(&source->format, name);
	struct kernel_value value = field ? kernel_field_value(field, record) : (struct kernel_value){ 0 };
	snprintf(text, CONTEXT_NAME_SIZE, "%.*s", (int)value.size,
		 value.size ? (const char *)value.bytes : "");
	return text;
}

static void learn(struct kernel_recorder *kernel, const struct kernel_source *source,
		  struct kernel_record record, struct kernel_thread *thread)
{
	char name[CONTEXT_NAME_SIZE];
	uint32_t tid = (uint32_t)kernel_record_number(&source->format, record, "pid", thread->tid);
	switch (source->role) {
	case ROLE_NEW_THREAD:
		if (!(kernel_record_number(&source->format, record, "clone_flags", 0) & CLONE_THREAD))
			kernel_note_fork(kernel, thread->pid, tid);
		return kernel_threads_start(&kernel->threads, thread, tid,
					    kernel_record_number(&source->format, record, "clone_flags", 0),
					    name_in(source, record, "comm", name));
	case ROLE_RENAME:
		return kernel_thread_rename(
			kernel_threads_find(&kernel->threads, tid, kernel->current.time, true),
			name_in(source, record, "newcomm", name));
	case ROLE_EXEC:
		if (thread->tid == kernel->awaited_exec)
			kernel->awaited_exec = 0;
		return;
	default:
		thread->may_nest |=
			!!(kernel_record_number(&source->format, record, "unshare_flags", CLONE_NEWPID) &
			   CLONE_NEWPID);
	}
}

static struct kernel_thread *named_thread(struct kernel_recorder *kernel, uint32_t tid)
{
	return kernel_threads_find(&kernel->threads, tid, kernel->current.time, kernel->follows_all);
}

static bool find_process(void *context, uint32_t tid, uint32_t *pid)
{
	*pid = named_thread(context, tid)->pid;
	return *pid != UNKNOWN_ID;
}

static bool selects(const struct recorder *recorder, struct kernel_settings *settings, uint32_t pid)
{
	if (!settings->is_limited)
		return pid != recorder->kernel->own_pid;
	return recorder->options.follows_children || kernel_is_member(settings, pid);
}

static bool takes_thread(struct recorder *recorder, const struct kernel_subscription *subscription,
			 struct kernel_record record)
{
	struct kernel_settings *settings = &subscription->rule->kernel->settings;
	const struct kernel_field *subject = subscription->source->subject;
	if (selects(recorder, settings, recorder->kernel->current.thread->pid))
		return true;
	/*
	 * Sonde's own doings are left out, as recording them would make more; but not what interrupts it, nor
	 * the switches, without which nobody could tell what a CPU runs.
	 */
	if (!settings->is_limited)
		return subject || kernel_record_interrupts(&subscription->source->format, record);
	return subject &&
	       selects(recorder, settings,
		       named_thread(recorder->kernel, (uint32_t)kernel_field_number(subject, record))->pid);
}

static enum kernel_verdict convert(struct kernel_recorder *kernel,
				   const struct kernel_subscription *subscription,
				   struct kernel_record record, uint8_t *fields, size_t *size)
{
	const struct conversion *conversion = &subscription->source->conversion;
	vec_reserve(&kernel->starts, conversion->count);
	struct conversion_output output = { fields, 0, kernel->starts.items, find_process, kernel };
	if (!conversion_run(conversion, record, &output))
		return KERNEL_LOST;
	*size = output.size;
	kernel->current.fields = conversion->fields;
	kernel->current.starts = output.starts;
	return !subscription->filter.count || eval_filter(subscription->filter.ops,
							  subscription->filter.count, &kernel->current.input)
		       ? KERNEL_WRITTEN
		       : KERNEL_SKIPPED;
}

static bool is_sampled(void *context, uint32_t weight)
{
	const struct engine_rule *rule = context;
	struct sampling sampling = rule->rule.choice.sampling;
	sampling.weight = weight;
	return sampler_takes(rule->sampler, &sampling, 0, rule->recorder->kernel->current.time);
}

/* A system call is sampled whole: its exit goes the way that its entry did, if that passed the filter. */
static enum kernel_verdict sample_event(const struct kernel_subscription *subscription,
					enum kernel_verdict verdict)
{
	struct engine_rule *rule = subscription->rule;
	struct kernel_thread *thread = rule->recorder->kernel->current.thread;
	enum kernel_event_kind kind = subscription->source->event.kind;
	bool is_judged = kind == KERNEL_SYSTEM_CALL_EXIT && thread->call_sampler == rule->sampler;
	if (kind != KERNEL_TRACEPOINT && thread->call_sampler == rule->sampler)
		thread->call_sampler = NULL;
	if (verdict != KERNEL_WRITTEN || kind == KERNEL_DUMP)
		return verdict;
	bool is_taken = is_judged ? thread->is_call_taken : is_sampled(rule, 1);
	if (is_judged && !is_taken)
		sampler_count_also(rule->sampler);
	if (kind == KERNEL_SYSTEM_CALL_ENTRY) {
		thread->call_sampler = rule->sampler;
		thread->is_call_taken = is_taken;
	}
	return is_taken ? KERNEL_WRITTEN : KERNEL_SKIPPED;
}

static enum kernel_verdict translate(struct engine_rule *rule, const struct kernel_source *source,
				     struct kernel_record record, uint8_t *fields, size_t *size)
{
	struct recorder *recorder = rule->recorder;
	struct kernel_recorder *kernel = recorder->kernel;
	kernel->values.count = 0;
	for (size_t i = 0; i < source->format.field_count; i++) {
		const struct kernel_field *field = &source->format.fields[i];
		/* The kernel's own fields, such as __probe_ip, come before the fetches. */
		if (*field->name != '_')
			vec_push(&kernel->values, kernel_field_value(field, record));
	}
	uint64_t elapsed = kernel->current.time - MIN(kernel->current.time, recorder->output.start);
	struct kernel_hit hit = {
		kernel->values.items,
		kernel->values.count,
		kernel->current.thread->tid,
		(uint64_t)((unsigned __int128)elapsed * trace_clock_scale(recorder->clock) >> 32),
		rule->sampler ? is_sampled : NULL,
		rule
	};
	kernel->current.fields = NULL;
	return kernel_translate(source->definitions, source->line, &hit, &kernel->current.input, fields,
				size);
}

static enum kernel_verdict offer(struct recorder *recorder, struct kernel_stream *stream,
				 const struct kernel_subscription *subscription, struct kernel_record record)
{
	struct kernel_recorder *kernel = recorder->kernel;
	const struct kernel_rule *rule = subscription->rule->kernel;
	if (!rule->is_on)
		return KERNEL_SKIPPED;
	/* A thread whose start was lost may be one of those selected. */
	if (subscription->source->event.kind != KERNEL_DUMP && !takes_thread(recorder, subscription, record))
		return kernel->current.thread->pid == UNKNOWN_ID && !subscription->source->subject
			       ? KERNEL_LOST
			       : KERNEL_SKIPPED;
	uint8_t *fields = kernel->event;
	size_t size = 0;
	for (size_t i = 0; i < rule->settings.context_count; i++)
		fields = kernel_context_write(rule->settings.contexts[i], &kernel->current, fields);
	kernel->current.has_inner_ids = rule->subscriptions.has_inner_ids;
	enum kernel_verdict verdict =
		subscription->source->definitions
			? translate(subscription->rule, subscription->source, record, fields, &size)
			: convert(kernel, subscription, record, fields, &size);
	if (subscription->rule->sampler && !subscription->source->definitions)
		verdict = sample_event(subscription, verdict);
	if (verdict == KERNEL_WRITTEN && subscription->event)
		kernel_stream_add(recorder, stream, subscription->id, kernel->event,
				  (size_t)(fields - kernel->event) + size);
	return verdict;
}

void kernel_hit(struct recorder *recorder, struct kernel_stream *stream, const struct kernel_source *source,
		struct kernel_record record, uint64_t time)
{
	struct kernel_recorder *kernel = recorder->kernel;
	uint32_t tid;
	memcpy(&tid, record.bytes + source->format.tid_offset, sizeof(tid));
	struct kernel_thread *thread = tid ? kernel_threads_find(&kernel->threads, tid, time,
								 kernel->follows_all || !source->subject)
					   : &stream->idle;
	struct kernel_thread named;
	char name[CONTEXT_NAME_SIZE];
	if (source->subject && time < thread->named_since && *name_in(source, record, "prev_comm", name)) {
		named = *thread;
		thread = &named;
		kernel_thread_rename(thread, name);
	}
	kernel->hit = (struct kernel_raw_hit){ stream, source, record };
	kernel->current.thread = thread;
	kernel->current.cpu = stream->cpu;
	kernel->current.time = time;
	if (source->role)
		learn(kernel, source, record, thread);
	if ((kernel->awaited_exec && source->event.kind != KERNEL_DUMP) ||
	    kernel->current.time > recorder->end)
		return;
	enum kernel_verdict verdict = KERNEL_SKIPPED;
	for (size_t i = 0; i < source->subscriptions.count && verdict == KERNEL_SKIPPED; i++)
		verdict = offer(recorder, stream, source->subscriptions.items[i], record);
	stream->lost += verdict == KERNEL_LOST;
}
