#!/bin/sh
# commit.sh [ID]: prints C source that describes the commit of the tree in the current folder, with
# -dirty if the tree differs from it. An ID takes its place, and nothing more is known of that.
set -u
export LC_ALL=C

# In octal, since a subject may hold any byte.
define() {
    printf 'const char %s[] = "%s";\n' "$1" \
        "$(printf %s "$2" | od -A n -v -t o1 | tr -d '\n' | sed 's/  */\\/g')"
}

# By the rules of harness/common/support/revision.c, so that no program holds a token.
without_credentials() {
    sed -E '\|://|!s|^[^/][^:]*:.*@||
            s|^([^/]*://)[^/][^:]*:.*@|\1|
            s|^([^/]*://)[^/]*@(.*@)?|\1|
            \|://|s|[?#].*||'
}

repository() {
    { git remote get-url origin || git remote get-url -- "$(git remote | head -n 1)"; } \
        2>/dev/null | without_credentials | grep -a . ||
        git worktree list --porcelain | sed -n '1s|.*/||p'
}

commit=${1:-unknown} repository='' log='' depth=-1
unset GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY
if [ -z "${1:-}" ] && [ -e .git ] && head=$(git rev-parse --verify --quiet HEAD 2>/dev/null); then
    commit=$head
    [ -z "$(git --no-optional-locks status --porcelain)" ] || commit=$head-dirty
    repository=$(repository)
    log=$(git rev-list --max-count=1 --encoding=UTF-8 --format=%ct%n%s "$head" -- | sed 1d)
    [ "$(git rev-parse --is-shallow-repository)" != false ] ||
        depth=$(($(git rev-list --count "$head" --) - 1))
fi
define kz_commit "$commit"
define kz_repository "$repository"
define kz_commit_log "$log"
echo "const int kz_commit_depth = $depth;"
