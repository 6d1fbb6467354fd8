"""Memory servers that speak the Model Context Protocol over stdio: ``memobs mcp``, and golden targets."""
