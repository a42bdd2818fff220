/* The float32 histogram's probes: gradients on which tree.h requires exact sums. */
#ifndef KZOO_TREE_PROBES_H
#define KZOO_TREE_PROBES_H

#include "../../cases.h"

/* What KZ_TREE_MAX_ROWS rows need. */
enum { TREE_MOST_PROBES = 129 };

int kz_tree_probe_count(const kz_case *c);

/* Fills `gradients` for c->probe, given the level. */
void kz_tree_generate_probe(const kz_case *c, const kz_buffers *inputs);

#endif
