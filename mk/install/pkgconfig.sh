#!/bin/sh
# pkgconfig.sh NAME VERSION TOOLKIT CUDA_LIBRARY_FOLDER HARNESS_LIBRARIES: prints NAME.pc. The toolkit
# and its folder are empty for a build without CUDA. The prefix follows the file, until install.sh
# writes the real one.
# shellcheck disable=SC2016 # the variables are pkg-config's
set -eu
runtimes="${3:+-L\${cudalibdir\} -lcudart_static -lstdc++ -lrt }-lgomp -lm -ldl -lpthread"
case $1 in
kzoo)
    description='GPU and CPU kernels, and a dispatcher that picks the best for a call'
    libraries=-lkzoo private=$runtimes
    ;;
kzoo-static)
    # Given -lkzoo, a linker takes the shared library wherever there are both.
    description='libkzoo, linked into the program'
    libraries="-l:libkzoo.a $runtimes" private=
    ;;
kzoo-harness)
    description='The harness that verifies and times kernels, with the kernels'
    libraries=-lkzoo-harness private="-lkzoo $5 $runtimes"
    ;;
esac

echo 'prefix=${pcfiledir}/../..'
echo 'includedir=${prefix}/include'
echo 'libdir=${prefix}/lib'
[ -z "$3" ] || printf '%s\n' "cuda=$3" "cudalibdir=$4"
printf '\n%s\n' "Name: $1"
printf '%s\n' "Description: $description" "Version: $2" 'Cflags: -I${includedir}' \
    "Libs: -L\${libdir} $libraries" ${private:+"Libs.private: $private"}
