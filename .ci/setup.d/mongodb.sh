# A MongoDB server, which Debian does not package.
micromamba create --quiet --yes --prefix "$SCRATCH/mongodb" --channel conda-forge mongodb >/dev/null
export MONGOD="$SCRATCH/mongodb/bin/mongod"
