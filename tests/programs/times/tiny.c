/* Functions of three bytes, all called through a pointer, with room nearby for the patch of only one. */
#define COUNT 4

__asm__(".text; .balign 512, 0xcc; .type before, @function; before: .fill 200, 1, 0xf4; .size before, 200\n"
	".irp n, 0, 1, 2, 3; .globl tiny\\n; .type tiny\\n, @function\n"
	"tiny\\n: mov %edi, %eax; ret; .size tiny\\n, 3; .endr; .fill 5, 1, 0xcc\n"
	".type after, @function; after: .fill 200, 1, 0xf4; .size after, 200");

typedef int function(int);
function tiny0, tiny1, tiny2, tiny3;
static function *volatile functions[COUNT] = { tiny0, tiny1, tiny2, tiny3 };

__attribute__((noipa)) int dispatch(int id)
{
	return functions[id % COUNT](id);
}

int main(void)
{
	for (int id = 0; id < 2 * COUNT; id++) {
		if (dispatch(id) != id)
			return 1;
	}
}
