#!/bin/sh
# commands.sh SOURCE...: prints C source that lists the commands that the sources define.
set -eu
names=$(cat "$@" | tr '\n' '\r' | grep -oE "$(printf '\r')KZ_COMMAND\\([[:space:]]*[a-z_]+" | tr -d '\r ' | sed 's/.*(//')
echo '#include <stddef.h>'
echo 'struct kz_command;'
echo "$names" | sed 's/.*/extern const struct kz_command kz_command_&;/'
echo 'const struct kz_command *const kz_commands[] = {'
echo "$names" | sed 's/.*/    \&kz_command_&,/'
echo '    NULL};'
