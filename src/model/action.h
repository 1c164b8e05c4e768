/*
 * What a hit can do. A site has a list of actions, which run in order until one of them ends the list.
 *
 * The same list is carried out in two ways. The interpreter (runtime/hit.c) can do every action in every
 * situation. A stub (arch/stub.h) is machine code for the usual situation only. When it meets anything else
 * it gives up, and the interpreter starts again from the first action. So an action must obey these rules:
 *
 * 1. A stub has one *commit*: the single instruction that makes the hit count. Whatever it changes before
 *    that is invisible to others, or is undone when it gives up. After the commit it cannot give up. An
 *    action that commits is therefore generated only at the end of its list; anywhere else the hit goes to
 *    the interpreter.
 * 2. What a stub did before it gave up is done again. So where an action lets the list go on, its generated
 *    code only looks. Where it ends the list it may commit, for example to count a hit as skipped.
 * 3. It tests a switch (channel.h) before it touches anything else in the buffers, and a stub does so in the
 *    same rseq section. Hooks outlive their recording, and then only the switches stay mapped.
 * 4. What it cannot do, it counts as a loss.
 * 5. It may be interrupted by a signal handler that hits the same site, and may never be resumed.
 *
 * To add one, give it a kind here, its operands in runtime/hook.h and in the code that writes hooks, and a
 * case in hit_run(). That is enough for it to work; a row in the stub's table of generators makes it fast.
 */
#pragma once

/* Hooks at the same instruction run in this order. Plans open calls, record and aggregate. */
enum action_kind {
	/* A function begins. Calls that are still open in its frame were unwound, or have tail-called it. */
	ACTION_ARRIVE,
	ACTION_FILTER,	  /* ends the list unless a program accepts the hit */
	ACTION_WITHIN,	  /* ends it unless the thread is inside a scope (hit_choice.h) */
	ACTION_DEPTH,	  /* ends it if the thread is in too many probed calls to open another */
	ACTION_SAMPLE,	  /* ends it, and counts the hit as skipped, unless a sampler takes it */
	ACTION_OPEN_CALL, /* remembers the call, and runs other lists at its entry and at its end */
	ACTION_RECORD,	  /* writes an event */
	ACTION_AGGREGATE, /* counts the hit in a table (table.h), in the place of an ACTION_RECORD */
	ACTION_RETURN,	  /* closes the calls that are open in this frame */
	ACTION_JUMP,	  /* the same at a tail call, unless they can be followed into the callee */
	/* Answers libsonde's struct stack_question. It is alone in its list. */
	ACTION_ANSWER_STACK,

	/*
	 * The rest are how the runtime follows the process. Each is alone in its list, is always interpreted,
	 * and goes on after Sonde has died, since generated code relies on what it keeps up to date.
	 */
	ACTION_AFTER_SYSTEM_CALL,
	ACTION_FIRST_FOLLOWING = ACTION_AFTER_SYSTEM_CALL,
	ACTION_SYSTEM_CALL,
	ACTION_LOADER,	    /* lets Sonde probe the objects that have just been loaded */
	ACTION_MEMORY_CALL, /* makes the system call in the program's place, if it can take memory away */
	ACTION_LANDING,	    /* takes the calls that are being unwound out of their nests */
	ACTION_ANSWER,	    /* tells libsonde whether the thread is inside a scope */
	ACTION_KIND_COUNT,
};
