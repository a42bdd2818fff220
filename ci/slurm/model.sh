# shellcheck shell=bash
# Finding the card that a job asked for. With --exclusive Slurm gives it every GPU of the node, of
# whatever type, and a cluster that does not confine its jobs shows them all anyway.

# has_part NAME PART: whether the part is whole words of a card's name, run together or not.
# "rtx4090" is in "GeForce RTX 4090" and "80g" in "A100-80GB", but "l4" is not in "L40S".
has_part() {
    local pattern='' i
    for ((i = 0; i < ${#2}; i++)); do
        pattern+="${2:i:1} ?"
    done
    [[ " ${1//[^[:alnum:]]/ } " =~ \ $pattern(g?b)?\  ]]
}

# likeness NAME MODEL: prints how many of the model's parts the name has. The first part with a
# digit must be among them; sites add others, such as "sxm", that the name may lack.
likeness() {
    local part count=0 numbered=
    for part in ${2//[^[:alnum:]]/ }; do
        if has_part "$1" "$part"; then
            count=$((count + 1))
        elif [[ -z $numbered && $part == *[0-9]* ]]; then
            count=0 && break
        fi
        [[ $part != *[0-9]* ]] || numbered=yes
    done
    echo "$count"
}

# find_model MODEL: prints the number of the first visible GPU of that model, or fails and says why.
find_model() {
    local number name score best=0 found found_name seen='' problem="has no $1"
    while read -r number name; do
        seen+="${seen:+, }$name"
        score=$(likeness "${name,,}" "${1,,}")
        if ((score > best)); then
            best=$score found=$number found_name=$name problem=
        elif ((score == best && best > 0)) && [ "$name" != "$found_name" ]; then
            problem="has several models that $1 could mean"
        fi
    done < <("${kzoo:?}" devices --json |
        sed -n 's/^{"id":"\([0-9][0-9]*\)","device":"\([^"]*\)".*/\1 \2/p')
    if [ -n "$problem" ]; then
        echo "the job on ${SLURMD_NODENAME:-$HOSTNAME} $problem; it sees ${seen:-no GPU}" >&2
        [ -z "$seen" ] || echo "To say which card a type is, give --models TYPE=NAME, as in ampere=A100-80GB" >&2
        return 1
    fi
    echo "$found"
}
