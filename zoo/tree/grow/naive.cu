/* Chains the primitives, as chained.cuh says. Each level sums every row and writes every node's
 * histogram, and its partition fetches a sector for each row's one bin. */
#include "chained.cuh"

KZ_VARIANT(tree_grow, naive, .role = KZ_NAIVE,
           .idea = "histogram, split and partition, level by level", .run = grow_chained,
           .workspace = chained_workspace, .deterministic = true);
