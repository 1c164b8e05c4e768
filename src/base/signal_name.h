#pragma once

#define SIGNAL_NAME_SIZE 24

/* Writes a name such as "SIGSEGV" or "SIGRTMIN+2", and returns it. */
const char *signal_name(int number, char name[SIGNAL_NAME_SIZE]);
