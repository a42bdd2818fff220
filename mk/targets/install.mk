# The one file of the zoo that asks the CUDA runtime from C, where there is one.
$(call objects,zoo/context.c): INCLUDES_zoo += $(CUDA_DEFINES) $(CUDA_INCLUDES)
