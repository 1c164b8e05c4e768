/* A library to point into. */
const char text[] = "in a library";
