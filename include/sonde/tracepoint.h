/*
 * Static tracepoints and markers, for C and C++. Link with `pkg-config --libs sonde`.
 *
 *	SONDE_EVENT(shop, order, SONDE_LEVEL_INFO, SONDE_ARGS(const struct order *, order),
 *		    SONDE_INTEGER(int, id, order->id), SONDE_STRING(item, order->item));
 *
 *	sonde_trace(shop, order, &order);
 *	sonde_mark(shop, retry, "attempt %d of %s", attempt, name);
 *
 * Names that end with an underscore are not for programs.
 */
#ifndef SONDE_TRACEPOINT_H
#define SONDE_TRACEPOINT_H
#pragma GCC system_header

#include <sonde/tracepoint-abi.h>
#include <sonde/tracepoint-lists.h>

/*
 * SONDE_EVENT(provider, event, level, SONDE_ARGS(...), fields...) defines "provider:event", with up to 32
 * fields. It stands outside functions, in a source file or in a header that any number of them include.
 */
#define SONDE_EVENT(provider, event, level, ...)                                                          \
	SONDE_CALL_(SONDE_DEFINE_, SONDE_ID_(provider, event), SONDE_TEXT_(provider), SONDE_TEXT_(event), \
		    level, SONDE_SIGNATURE_OF_(SONDE_FIRST_(__VA_ARGS__, ~)),                             \
		    SONDE_PAIRS_OF_(SONDE_FIRST_(__VA_ARGS__, ~)), __VA_ARGS__)

/* Up to 16 parameters, each as `type, name`; or `void`. The fields' expressions use them. */
#define SONDE_ARGS(...) (0, ARGS, #__VA_ARGS__, (__VA_ARGS__))

#define SONDE_INTEGER(type, name, value) \
	(SONDE_TRAITS_(type), SCALAR, #name, sonde_field_##name, type, 0, NULL, (value), 0)
#define SONDE_FLOAT(type, name, value) \
	(SONDE_TRAITS_(type), SCALAR, #name, sonde_field_##name, type, 0, NULL, (value), 0)
/* `names` comes from SONDE_ENUMERATORS. */
#define SONDE_ENUM(names, type, name, value)                                                         \
	(SONDE_TRAITS_(type), SCALAR, #name, sonde_field_##name, type, 0, sonde_enumerators_##names, \
	 (value), 0)
#define SONDE_STRING(name, text) (0, STRING, #name, sonde_field_##name, char, 0, NULL, (text), 0)
/* Of integers or floats. An array's count is a constant, and a sequence's is any expression. */
#define SONDE_ARRAY(type, name, first, count) \
	(SONDE_TRAITS_(type), ARRAY, #name, sonde_field_##name, type, (count), NULL, (first), 0)
#define SONDE_SEQUENCE(type, name, first, count) \
	(SONDE_TRAITS_(type), SEQUENCE, #name, sonde_field_##name, type, 0, NULL, (first), (count))
/* Text that needs no NUL at its end. */
#define SONDE_TEXT_ARRAY(name, first, count) \
	(SONDE_FIELD_TEXT, ARRAY, #name, sonde_field_##name, char, (count), NULL, (first), 0)
#define SONDE_TEXT_SEQUENCE(name, first, count) \
	(SONDE_FIELD_TEXT, SEQUENCE, #name, sonde_field_##name, char, 0, NULL, (first), (count))

/* These wrap a field, or each other: SONDE_HEX(SONDE_BIG_ENDIAN(SONDE_INTEGER(uint32_t, address, address))).
 */
#define SONDE_HEX(field) (SONDE_FIELD_HEX | SONDE_OPEN_ field)
#define SONDE_BIG_ENDIAN(field) (SONDE_FIELD_BIG_ENDIAN | SONDE_OPEN_ field)
#define SONDE_FILTER_ONLY(field) (SONDE_FIELD_FILTER_ONLY | SONDE_OPEN_ field)

/* SONDE_ENUMERATORS(sizes, SONDE_VALUE("none", 0), SONDE_RANGE("few", 1, 9)); */
#define SONDE_ENUMERATORS(names, ...)                                    \
	static const struct sonde_enumerator sonde_enumerators_##names[] \
		__attribute__((unused)) = { __VA_ARGS__, { NULL, 0, 0, 0 } }
#define SONDE_RANGE(name, first, last)                       \
	{                                                    \
		name, (uint64_t)(first), (uint64_t)(last), 0 \
	}
#define SONDE_VALUE(name, value) SONDE_RANGE(name, value, value)

/* Fires the event. The arguments are evaluated only while it is on, and then once. */
#define sonde_trace(provider, event, ...)                                                           \
	do {                                                                                        \
		if (sonde_event_is_on(&SONDE_PART_(provider, event, _event))) {                     \
			SONDE_PART_(provider, event, _fire)                                         \
			(&SONDE_PART_(provider, event, _event), ##__VA_ARGS__);                     \
			__asm__ volatile(""); /* no tail call, as the return address is the site */ \
		}                                                                                   \
	} while (0)

/* Whether it is on, for work that only the event needs. */
#define sonde_enabled(provider, event) SONDE_PART_(provider, event, _is_on)()

/*
 * Attaches `void callback(void *data, the event's parameters)`, as sonde_attach_callback() does. Give the
 * result to sonde_detach().
 */
#define sonde_attach(provider, event, callback, data) SONDE_PART_(provider, event, _attach)(callback, data)

/* A marker: sonde_mark(provider, event, format, arguments...). The format is a literal, as for printf(). */
#define sonde_mark(provider, event, ...) sonde_mark_at(SONDE_LEVEL_DEBUG, provider, event, __VA_ARGS__)
#define sonde_mark_at(level, provider, event, ...)                                                  \
	do {                                                                                        \
		SONDE_DEFINE_MARKER_(level, SONDE_TEXT_(provider), SONDE_TEXT_(event),              \
				     "" SONDE_FIRST_(__VA_ARGS__, ~));                              \
		if (sonde_event_is_on(&SONDE_MARKER_)) {                                            \
			SONDE_LIST_(SONDE_MARKER_);                                                 \
			sonde_fire_marker(&SONDE_MARKER_, __VA_ARGS__);                             \
			__asm__ volatile(""); /* no tail call, as the return address is the site */ \
		}                                                                                   \
	} while (0)

/*
 * How it works. A field is a list, (flags, shape, name, variable, type, count, enumerators, value, length),
 * and each pass over the fields makes one part of the definition. SONDE_ARGS is a list too, which they skip.
 */
#define SONDE_ID_(provider, event) SONDE_JOIN_(sonde_, provider, SONDE_JOIN_(_0_, event, ))
#define SONDE_PART_(provider, event, part) SONDE_JOIN_(SONDE_ID_(provider, event), part, )
#define SONDE_SIGNATURE_OF_(arguments) SONDE_SIGNATURE_ arguments
#define SONDE_SIGNATURE_(flags, shape, signature, pairs) signature
#define SONDE_PAIRS_OF_(arguments) SONDE_JUST_PAIRS_ arguments
#define SONDE_JUST_PAIRS_(flags, shape, signature, pairs) pairs
#define SONDE_PARAMETER_(type, name) , __typeof__(type) name
#define SONDE_ARGUMENT_(type, name) , name
#define SONDE_TRAITS_(type)                                              \
	((type)0.5 > (type)0 && (type)0.5 < (type)1 ? SONDE_FIELD_FLOAT  \
	 : (type)-1 < (type)1			    ? SONDE_FIELD_SIGNED \
						    : 0)

#define SONDE_DESCRIBE_(flags, shape, ...) SONDE_DESCRIBE_##shape##_(flags, SONDE_SHAPE_##shape, __VA_ARGS__)
#define SONDE_DESCRIBE_ARGS_(...)
#define SONDE_DESCRIBE_SCALAR_(flags, shape, name, variable, type, count, enumerators, ...) \
	{ name, shape, sizeof(type), flags, count, enumerators },
#define SONDE_DESCRIBE_STRING_ SONDE_DESCRIBE_SCALAR_
#define SONDE_DESCRIBE_ARRAY_ SONDE_DESCRIBE_SCALAR_
#define SONDE_DESCRIBE_SEQUENCE_ SONDE_DESCRIBE_SCALAR_

#define SONDE_EVALUATE_(flags, shape, ...) SONDE_EVALUATE_##shape##_(__VA_ARGS__)
#define SONDE_EVALUATE_ARGS_(...)
#define SONDE_EVALUATE_SCALAR_(name, variable, type, count, enumerators, value, length) \
	SONDE_ASSERT_(sizeof(type) <= 8, "the field " name " has more than 8 bytes");   \
	const type variable = (type)value;
#define SONDE_EVALUATE_ARRAY_(name, variable, type, count, enumerators, value, length)     \
	SONDE_ASSERT_(sizeof(type) <= 8 && sizeof(type) == sizeof(*(value)),               \
		      "the elements of " name " have another size, or more than 8 bytes"); \
	enum {                                                                             \
		variable                                                                   \
	}; /* so that a name cannot be used twice */
#define SONDE_EVALUATE_STRING_ SONDE_EVALUATE_ARRAY_
#define SONDE_EVALUATE_SEQUENCE_ SONDE_EVALUATE_ARRAY_

#define SONDE_POINT_(flags, shape, ...) SONDE_POINT_##shape##_(__VA_ARGS__)
#define SONDE_POINT_ARGS_(...)
#define SONDE_POINT_SCALAR_(name, variable, ...) { &variable, 0 },
#define SONDE_POINT_ARRAY_(name, variable, type, count, enumerators, value, length) \
	{ value, (uint64_t)length },
#define SONDE_POINT_STRING_ SONDE_POINT_ARRAY_
#define SONDE_POINT_SEQUENCE_ SONDE_POINT_ARRAY_

/* An event of plain scalars is packed on the spot. Any other field adds SONDE_VARIES_ to its size. */
#define SONDE_VARIES_ 1024
#define SONDE_MEASURE_(flags, shape, ...) SONDE_MEASURE_##shape##_(flags, __VA_ARGS__)
#define SONDE_MEASURE_ARGS_(...)
#define SONDE_MEASURE_SCALAR_(flags, name, variable, type, ...) \
	+((flags) & (SONDE_FIELD_FILTER_ONLY | SONDE_FIELD_BIG_ENDIAN) ? SONDE_VARIES_ : sizeof(type))
#define SONDE_MEASURE_STRING_(...) +SONDE_VARIES_
#define SONDE_MEASURE_ARRAY_(...) +SONDE_VARIES_
#define SONDE_MEASURE_SEQUENCE_(...) +SONDE_VARIES_

#define SONDE_PACK_(flags, shape, ...) SONDE_PACK_##shape##_(__VA_ARGS__)
#define SONDE_PACK_ARGS_(...)
#define SONDE_PACK_SCALAR_(name, variable, ...)                                  \
	__builtin_memcpy(sonde_bytes + sonde_used, &variable, sizeof(variable)); \
	sonde_used += sizeof(variable);
#define SONDE_PACK_STRING_(...)
#define SONDE_PACK_ARRAY_(...)
#define SONDE_PACK_SEQUENCE_(...)

/* clang-format off */
#define SONDE_DEFINE_(id, provider, event, level, signature, pairs, ...) \
	static const struct sonde_field id##_fields[] = { \
		SONDE_EACH_(SONDE_DESCRIBE_, __VA_ARGS__) { NULL, 0, 0, 0, 0, NULL } \
	}; \
	static struct sonde_event id##_event = SONDE_EVENT_INITIALIZER(id##_event, level, provider, event, \
		signature, NULL, id##_fields, SONDE_COUNT_(__VA_ARGS__) - 1); \
	typedef void id##_callback(void * SONDE_PAIRS_(SONDE_PARAMETER_, SONDE_OPEN_ pairs)); \
	__attribute__((noinline, unused)) static void id##_call_probes( \
		const struct sonde_event *sonde_self SONDE_PAIRS_(SONDE_PARAMETER_, SONDE_OPEN_ pairs)) \
	{ \
		SONDE_EACH_PROBE(sonde_next, sonde_self) \
			((id##_callback *)sonde_next->callback)( \
				sonde_next->data SONDE_PAIRS_(SONDE_ARGUMENT_, SONDE_OPEN_ pairs)); \
	} \
	__attribute__((noinline, unused)) static void id##_fire( \
		const struct sonde_event *sonde_self SONDE_PAIRS_(SONDE_PARAMETER_, SONDE_OPEN_ pairs)) \
	{ \
		SONDE_LIST_(id##_event); \
		if (sonde_event_has_probes(sonde_self)) { \
			id##_call_probes(sonde_self SONDE_PAIRS_(SONDE_ARGUMENT_, SONDE_OPEN_ pairs)); \
			if (!sonde_event_is_recorded(sonde_self)) \
				return; \
		} \
		enum { sonde_size = 0 SONDE_EACH_(SONDE_MEASURE_, __VA_ARGS__) }; \
		SONDE_EACH_(SONDE_EVALUATE_, __VA_ARGS__) \
		if (sonde_size < SONDE_VARIES_) { \
			unsigned char sonde_bytes[sonde_size < SONDE_VARIES_ ? sonde_size + 1 : SONDE_VARIES_]; \
			size_t sonde_used = 0; \
			SONDE_EACH_(SONDE_PACK_, __VA_ARGS__) \
			sonde_write_bytes(sonde_self, sonde_used ? sonde_bytes : (const unsigned char *)"", sonde_used, \
					  __builtin_return_address(0)); \
		} else { \
			typedef struct { struct sonde_value all[SONDE_COUNT_(__VA_ARGS__)]; } sonde_values; \
			sonde_write_values(sonde_self, \
				SONDE_TEMPORARY_(sonde_values, { SONDE_EACH_(SONDE_POINT_, __VA_ARGS__) { NULL, 0 } }).all, \
				__builtin_return_address(0)); \
		} \
	} \
	__attribute__((unused)) static inline int id##_is_on(void) \
	{ \
		SONDE_LIST_(id##_event); \
		return sonde_event_is_on(&id##_event); \
	} \
	__attribute__((unused)) static inline struct sonde_probe *id##_attach(id##_callback *sonde_callback, \
									      void *sonde_data) \
	{ \
		return sonde_attach_callback(provider ":" event, signature, (void (*)(void))sonde_callback, \
					     sonde_data); \
	} \
	SONDE_ASSERT_((level) >= SONDE_LEVEL_EMERG && (level) <= SONDE_LEVEL_DEBUG, "no such log level")
/* clang-format on */

/* "R" keeps the section from lld's --gc-sections. Older compilers may come with an assembler that lacks it.
 */
#define SONDE_PUSH_WITH_(flags) ".pushsection " SONDE_EVENT_SECTION ", \"" flags "\"\n\t"
#if defined(__clang__) ? __clang_major__ >= 13 : __GNUC__ >= 12
#define SONDE_PUSH_ SONDE_PUSH_WITH_("awR")
#elif defined(__clang__)
#define SONDE_PUSH_ SONDE_PUSH_WITH_("aw")
#else
#define SONDE_PUSH_                                                                           \
	".if .gasversion. >= 23600\n\t" SONDE_PUSH_WITH_("awR") ".else\n\t" SONDE_PUSH_WITH_( \
		"aw") ".endif\n\t"
#endif

/* Code that uses an event lists it. The section attribute would not do: C++ ignores it in templates. */
#define SONDE_IN_SECTION_(pointer) SONDE_PUSH_ ".balign 8\n\t.quad " pointer "\n\t.popsection"
#define SONDE_LIST_(event) __asm__ volatile(SONDE_IN_SECTION_("%c0") : : "i"(&(event)))

#ifdef __cplusplus
#define SONDE_ASSERT_ static_assert
/* Made within the call, so that what a field points to, such as f().c_str(), lasts through it. */
#define SONDE_TEMPORARY_(type, ...) static_cast<const type &>(type{ __VA_ARGS__ })

/* A static variable of an inline function may be another object's, so a marker is kept here instead. */
extern "C++" {
namespace
{
template <class Site> struct sonde_marker_ {
	static sonde_event event;
};
template <class Site>
sonde_event sonde_marker_<Site>::event = SONDE_EVENT_INITIALIZER(event, Site::level(), Site::provider(),
								 Site::name(), NULL, Site::format(), NULL, 0);
} // namespace
}

/* clang-format off */
#define SONDE_DEFINE_MARKER_(its_level, its_provider, its_name, its_format) \
	struct sonde_site_ { \
		static constexpr uint32_t level() { return its_level; } \
		static constexpr const char *provider() { return its_provider; } \
		static constexpr const char *name() { return its_name; } \
		static constexpr const char *format() { return its_format; } \
	}
/* clang-format on */
#define SONDE_MARKER_ sonde_marker_<sonde_site_>::event
#else
#define SONDE_ASSERT_ __extension__ _Static_assert
#define SONDE_TEMPORARY_(type, ...) ((const type){ __VA_ARGS__ })
#define SONDE_DEFINE_MARKER_(level, provider, name, format) \
	static struct sonde_event sonde_marker_ =           \
		SONDE_EVENT_INITIALIZER(sonde_marker_, level, provider, name, NULL, format, NULL, 0)
#define SONDE_MARKER_ sonde_marker_
#endif

/* Each executable or library registers its events once, before its own constructors run. */
#ifdef __cplusplus
extern "C" {
#endif
extern struct sonde_event *const __start_sonde_events[] __attribute__((visibility("hidden")));
extern struct sonde_event *const __stop_sonde_events[] __attribute__((visibility("hidden")));
extern unsigned sonde_source_files_ __attribute__((weak, visibility("hidden")));
unsigned sonde_source_files_;
#ifdef __cplusplus
}
#endif

__attribute__((constructor(101))) static void sonde_object_begins_(void)
{
	__asm__ volatile(SONDE_IN_SECTION_("0"));
	if (!sonde_source_files_++)
		sonde_register_events(__start_sonde_events,
				      (size_t)(__stop_sonde_events - __start_sonde_events));
}

__attribute__((destructor(101))) static void sonde_object_ends_(void)
{
	if (!--sonde_source_files_)
		sonde_unregister_events(__start_sonde_events,
					(size_t)(__stop_sonde_events - __start_sonde_events));
}

#endif
