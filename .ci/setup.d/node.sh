# Node for the TypeScript example. Debian's is too old to run TypeScript by itself.
micromamba create --quiet --yes --prefix "$SCRATCH/node" --channel conda-forge 'nodejs>=22.18' >/dev/null
export NODE="$SCRATCH/node/bin/node"
