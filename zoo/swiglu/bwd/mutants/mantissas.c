/* Backward mutants that lose a float32's last bits, which only inputs with whole mantissas show. */
#include "../../mutants/mantissas.h"

BACKWARD(dc_of_19_bits, coarse(dc, 19) * b * silu_slope(a), silu(a) * dc)
KZ_VARIANT(swiglu_bwd, dc_of_19_bits, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_dc_of_19_bits, .idea = "keeps 19 bits of dc, for da alone");
