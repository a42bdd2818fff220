#include <kzoo/harness.h>

int main(int argc, char **argv) {
    return kz_main(argc, argv, &kz_zoo);
}
