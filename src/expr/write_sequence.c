/*
 * Writes as many elements as the hit finds, up to a limit, and marks a cut. Elements that are stored as the
 * trace stores them are copied by one op. For any others, the ops for one element are repeated.
 */
#include "expr/library.h"
#include "expr/writer.h"

/* The size of strings, divided by these, gives the most elements of a sequence, and the size inside one. */
#define NUMBERS_DIVISOR 4
#define OTHERS_DIVISOR 16
#define INNER_DIVISOR 8
#define SHORTEST_INNER_SIZE 16
/* A container may hold its own kind. Within this many sequences, it only shows whether it is empty. */
#define NESTING_LIMIT 2
/* The size of strings, multiplied by these, gives the most ops and bytes for the elements of a container. */
#define CONTAINER_OP_FACTOR 8
#define CONTAINER_SIZE_FACTOR 16

/* Whether the ops only copy the `size` bytes at the held address. */
static bool copies_all(const op_list *body, uint64_t size)
{
	const struct op *ops = body->items;
	if (body->count == 2)
		return ops[0].code == OP_PICK && ops[1].code == OP_PUT_MEMORY &&
		       (uint64_t)ops[1].value == size;
	return body->count == 3 && ops[0].code == OP_PICK && ops[1].code == OP_LOAD && !ops[1].value &&
	       ops[1].size == size && ops[2].code == OP_PUT && ops[2].size == size;
}

/* Gives the ops that write the element whose address is held, and its type. */
static const struct type *write_element(struct writer *writer, const struct source_type *type, op_list *body)
{
	struct arena *arena = writer->options->scratch;
	struct piece held = { PIECE_MEMORY, .program = program_of_op(arena, (struct op){ .code = OP_PICK }) };
	struct value element = { type, .location = location_of_piece(arena, held) };
	struct writer inner = { writer->options,
				body,
				MAX(writer->string_size / INNER_DIVISOR, SHORTEST_INNER_SIZE),
				writer->depth + 1,
				.tries = writer->tries,
				.sequences = writer->sequences + 1,
				.is_held = true };
	const struct type *written = write_part(&inner, &element, writer_fails_alone(&inner, &element));
	writer_flush(&inner);
	writer->parts += inner.parts;
	return written;
}

/*
 * count address -- . Ops only jump forward, which is what bounds a hit. So the body is repeated for as many
 * elements as there may be, and each copy is entered only if the count reaches it. `scattered` is the
 * container if it locates each element itself, and otherwise NULL.
 */
static void write_each(op_list *ops, struct program body, const struct value *scattered, int64_t stride,
		       int64_t limit)
{
	ops_add(ops, OP_PICK, .index = 1);
	ops_add(ops, OP_PICK);
	ops_add(ops, OP_CONSTANT, .value = limit);
	ops_add(ops, OP_COMPARE, .index = OUTCOME_GREATER);
	size_t if_all_fit = ops_open(ops, OP_SKIP_IF_ZERO);
	ops_add(ops, OP_MARK_CUT);
	ops_add(ops, OP_DROP);
	ops_add(ops, OP_CONSTANT, .value = limit);
	ops_close(ops, if_all_fit);
	ops_add(ops, OP_PUT, .size = sizeof(uint32_t));
	scoped_vec VEC(size_t) ends = { 0 };
	for (int64_t i = 0; i < limit; i++) {
		ops_add(ops, OP_PICK, .index = 1);
		ops_apply_constant(ops, OP_SUBTRACT, i);
		vec_push(&ends, ops_open(ops, OP_SKIP_IF_ZERO));
		if (scattered) {
			ops_add(ops, OP_DROP);
			ops_add(ops, OP_CONSTANT, .value = i);
			value_apply_formula(scattered, source_type_library(scattered->type)->locate, 2, ops);
		} else {
			ops_apply_constant(ops, OP_ADD, i ? stride : 0);
		}
		ops_append(ops, body);
	}
	vec_for_each(end, &ends)
		ops_close(ops, *end);
	ops_add(ops, OP_DROP);
	ops_add(ops, OP_DROP);
}

static size_t element_limit(const struct writer *writer, const struct type *element)
{
	return MAX(writer->string_size / (element->kind <= TYPE_FLOAT ? NUMBERS_DIVISOR : OTHERS_DIVISOR), 1);
}

/* count address -- */
static void write_counted(struct writer *writer, const op_list *body, const struct value *scattered,
			  uint64_t stride, size_t limit)
{
	if (!scattered && copies_all(body, stride) && stride <= EVENT_SIZE_LIMIT) {
		ops_add(writer->ops, OP_PUT_ELEMENTS, .size = (uint16_t)stride, .value = (int64_t)limit);
		return;
	}
	writer->parts += limit * (body->count / 4 + 1);
	if (writer->parts < WRITER_PART_LIMIT)
		write_each(writer->ops, ops_view(body), scattered, (int64_t)stride, (int64_t)limit);
}

const struct type *write_sequence(struct writer *writer, const struct value *value)
{
	const struct source_type *type = value->type;
	if (source_type_stride(type) % 8 || writer->depth >= WRITER_DEPTH_LIMIT)
		return write_failure(writer, VALUE_UNSUPPORTED);
	scoped_vec op_list body = { 0 };
	const struct type *element = write_element(writer, source_type_target(type), &body);
	value_push_sequence(value, writer_ops(writer));
	write_counted(writer, &body, NULL, source_type_stride(type) / 8,
		      type->role ? MAX(writer->string_size, 1) : element_limit(writer, element));
	return type_list(writer->options->output, type->role ? type_byte(type->role) : element);
}

/* One container of large elements must leave room for the event's other fields. */
static size_t container_limit(const struct writer *writer, const struct type *element, const op_list *body)
{
	scoped_vec op_list held = { 0 };
	struct program_facts facts;
	ops_add(&held, OP_CONSTANT);
	ops_append(&held, ops_view(body));
	if (error_drop(program_check(ops_view(&held), 1, &facts)))
		return 1;
	size_t most = MIN(CONTAINER_OP_FACTOR * writer->string_size / held.count,
			  CONTAINER_SIZE_FACTOR * writer->string_size / MAX(facts.output_size, 1));
	return MAX(MIN(element_limit(writer, element), most), 1);
}

const struct type *write_container(struct writer *writer, const struct value *value)
{
	const struct library_type *library = source_type_library(value->type);
	scoped_vec op_list body = { 0 };
	const struct type *element = type_bool();
	bool is_too_deep = writer->sequences >= NESTING_LIMIT;
	if (library->is_packed) {
		ops_add(&body, OP_PICK);
		ops_add(&body, OP_PUT, .size = 1);
	} else if (!is_too_deep) {
		element = write_element(writer, library->element, &body);
	}
	value_push_extent(value, writer_ops(writer));
	ops_add(writer->ops, OP_SWAP);
	write_counted(writer, &body, library->locate.count ? value : NULL, library->element->size,
		      is_too_deep ? 0 : container_limit(writer, element, &body));
	return type_list(writer->options->output, element);
}
