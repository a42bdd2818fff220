/* The libkzoo of the program tuned_zoo, as a shared library for kzoo.torch. */
#include "../programs/tuned_library.h"
