# Node for the TypeScript example. Debian's is too old to run TypeScript by itself.
micromamba create --quiet --yes --prefix "$SCRATCH/node" --channel conda-forge 'nodejs>=22.18' >/dev/null
export NODE="$SCRATCH/node/bin/node"

# The official MCP memory server.
PATH="$SCRATCH/node/bin:$PATH" npm install --silent --prefix "$SCRATCH/mcp" @modelcontextprotocol/server-memory@2026.8.31
export MCP_MEMORY_SERVER="$SCRATCH/mcp/node_modules/@modelcontextprotocol/server-memory/dist/index.js"
