/* What the writer and the reader agree on beyond CTF 1.8. docs/trace-format.md describes it. */
#pragma once

#include <stdint.h>

#define CTF_PACKET_MAGIC 0xc1fc1fc1
#define CTF_UUID_SIZE 16
#define CTF_METADATA_FILE "metadata"

#define CTF_TRACER_NAME "sonde"
/* Raised only for a change that an older reader would misread; what the metadata describes needs none. */
#define CTF_LAYOUT_VERSION 1
#define CTF_ENV_LAYOUT "sonde_layout"
#define CTF_ENV_START "sonde_start_clock"
/* This key marks a kernel trace as Sonde's, since its `tracer_name` is LTTng's to suit Trace Compass. */
#define CTF_ENV_VERSION "sonde_version"
/* This key says that the trace is complete only if the last of the notes below in it is "closed". */
#define CTF_ENV_MARKS_CLOSE "sonde_marks_close"
#define CTF_NOTE_CLOSED "/* sonde:closed */\n"
#define CTF_NOTE_OPENED "/* sonde:opened */\n"
/* The recorder locks this byte of the metadata. It lies past the end, since on SMB a lock blocks readers. */
#define CTF_LOCKED_BYTE ((int64_t)1 << 40)
/* Stands in an event's header for a pid that is not known. */
#define CTF_UNKNOWN_PROCESS UINT32_MAX

/* Names in the metadata. None can be a user's, as those are spelt by ctf_name_encode(). */
#define CTF_BOOL_TYPE "sonde_bool"
#define CTF_STATUS_TYPE "sonde_status"
#define CTF_GUESSED_TYPE "sonde_untyped" /* followed by one digit, an enum width_guess */
#define CTF_TEXT_BYTE_TYPE "sonde_text_byte"
#define CTF_DATA_BYTE_TYPE "sonde_data_byte"
/* A sequence that has no field for its count is wrapped in a struct with these two members. */
#define CTF_COUNT_FIELD "sonde_count"
#define CTF_ELEMENTS_FIELD "sonde_elements"
/* A variant is a struct of its tag and its value, which have these names. */
#define CTF_TAG_FIELD "sonde_tag"
#define CTF_HELD_FIELD "sonde_held"
#define CTF_CONTEXT_FIELD "sonde_context"
#define CTF_PROCESS_FIELD "process"
#define CTF_THREAD_FIELD "thread"

/* A marker's format follows this in its `model.emf.uri`, the one free text that CTF allows an event. */
#define CTF_FORMAT_SCHEME "printf:"
/* In the same place, this is followed by the reason why a probe's count is approximate. */
#define CTF_COUNT_NOTE_SCHEME "approximate:"
/* An exit event may have this first: then how many of its fields were read at the entry, and a ';'. */
#define CTF_ENTRY_SCHEME "entry:"
#define CTF_MESSAGE_FIELD "msg"

/* The packet header and context that the writer declares. The reader goes by the metadata instead. */
struct __attribute__((packed)) ctf_packet_start {
	uint32_t magic;
	uint8_t uuid[CTF_UUID_SIZE];
	uint32_t stream_class;
	uint64_t stream;
	uint64_t begin;
	uint64_t end;
	uint64_t content_bits;
	uint64_t packet_bits;
	uint64_t lost;
	uint32_t cpu;
};
