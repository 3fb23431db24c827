"""The data plane: namespaces, links and nftables rules, made to match what the runner wants."""
