/* A packet's header, which gcc keeps in the network's byte order. */
#include <stdint.h>

enum kind {
	PLAIN = 1,
	URGENT = 0x102
};

struct inner {
	int native;
};

struct __attribute__((packed, scalar_storage_order("big-endian"))) header {
	unsigned version : 4, words : 4;
	int delta : 11;
	uint64_t serial : 37;
	uint16_t length;
	int32_t hops[2];
	int64_t stamp;
	float ratio;
	double mean;
	enum kind kind, kinds[2];
	char tag[4];
	__int128 huge;
	_Complex float wave;
	struct inner inner;
};

_Complex int lattice = 3;
int __seg_gs *elsewhere;

__attribute__((noipa)) void show(struct header *header)
{
	(void)header;
}

int main(void)
{
	struct header header = { 4,
				 5,
				 -300,
				 0x123456789,
				 1500,
				 { -2, 70000 },
				 -(1L << 40),
				 0.5,
				 2.25,
				 URGENT,
				 { PLAIN, URGENT },
				 "abc",
				 -2,
				 1 + 2i,
				 { 7 } };
	show(&header);
}
