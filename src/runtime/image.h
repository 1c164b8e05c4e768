/* The runtime as bytes, for Sonde to copy into a process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What a STUB_AROUND can wrap. The first two are those of enum lookup_function. */
enum wrapper {
	WRAPPER_FIND_OBJECT,
	WRAPPER_ITERATE_PHDR,
	WRAPPER_ADD_PROVIDER, /* these are LTTng-UST's: see receivers.h */
	WRAPPER_REMOVE_PROVIDER,
	WRAPPER_COUNT,
};

/* The image begins with this. Each is an offset in the image. */
struct runtime_header {
	uint32_t hit;		  /* where a stub goes for all that it does not do itself */
	uint32_t remote_call;	  /* runs remote_call_run() on a held thread, which then restores itself */
	uint32_t remote_call_end; /* follows its last system call */
	/* The *bootstrap code* works at any address, with no runtime. It spans these four. */
	uint32_t system_call;	  /* one system call on a held thread, which then restores itself */
	uint32_t resume;	  /* finishes a call that a stop has cut short: see resume.h */
	uint32_t resume_call_end; /* follows its system call instruction */
	uint32_t bootstrap_end;
	/* A struct rseq_cs, whose `start_ip` and `abort_ip` are the image's only relocations. */
	uint32_t rseq_section;
	uint32_t frame_index; /* the .eh_frame_hdr, which follows the code */
	uint32_t frames;      /* the .eh_frame, which ends the image */
	/* The stand-in for each enum lookup_function. */
	uint32_t lookups[2];
	uint32_t wrappers[WRAPPER_COUNT]; /* each takes the original as a third argument */
	uint32_t
		settle_receivers; /* runs receivers_settle() on a parked thread, which then restores itself */
};

extern const uint8_t runtime_image[];
extern const uint8_t runtime_image_end[];

static inline const struct runtime_header *runtime_header(void)
{
	return (const struct runtime_header *)runtime_image;
}

static inline size_t runtime_image_size(void)
{
	return (uintptr_t)runtime_image_end - (uintptr_t)runtime_image;
}

static inline const uint8_t *bootstrap_code(void)
{
	return runtime_image + runtime_header()->system_call;
}

static inline size_t bootstrap_size(void)
{
	return runtime_header()->bootstrap_end - runtime_header()->system_call;
}

enum remote_function {
	/* (address, size, path or 0): maps there the file at the path, or else one that Sonde passes. */
	REMOTE_MAP_SHARED,
	REMOTE_MAP_READ_ONLY, /* the same */
	/* (resolver): gives what an IFUNC's resolver returns. */
	REMOTE_RESOLVE,
	/* (with tables): unmaps what was released, or gives -EBUSY. All other threads must be stopped. */
	REMOTE_UNMAP,
	/* (index, size): grows a shared range again after REMOTE_UNMAP has cut it down. */
	REMOTE_WIDEN,
	/* (kind, size): makes a lazy mapping that a forked child inherits, if it can. */
	REMOTE_MAP_TABLE,
};
