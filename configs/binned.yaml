# Intervals from a network's softmax over bins. Both tables are built in, so nothing is downloaded.
task: binned
dataset:
  - skewed      # synthetic, with exponential noise
  - diabetes    # real, and small
levels: [0.5, 0.66, 0.8, 0.9, 0.95]
seeds: 3
network: {bins: 50, hidden: [64, 64], epochs: 30}
algorithms: [uncalibrated, temperature, empirical, blend, cqr]
