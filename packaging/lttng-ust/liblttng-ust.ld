/* Installed as liblttng-ust.so. The linker reads this script, and links Sonde's libraries in its place. */
INPUT(libsonde-lttng-ust.so.1 libsonde.so.1)
