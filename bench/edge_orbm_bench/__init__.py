"""On-device, peer, detection and paper benchmarks."""
