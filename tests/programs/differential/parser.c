/* A subject of tools/differential that builds quickly: Sonde's parser of probes. */
#include "probes.h"

int main(void)
{
	parse_probes();
	return 0;
}
