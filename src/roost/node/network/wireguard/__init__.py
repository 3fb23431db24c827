"""The WireGuard device that carries a node's VXLAN packets, in the kernel or in wireguard-go."""
