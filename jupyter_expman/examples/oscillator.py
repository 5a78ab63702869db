"""A script to sweep: a mass on a spring. Which damping brings it to rest soonest?

It knows nothing of expman, which reads the numbers from the lines that it prints.

%expman run oscillator.py damping=0.2,0.7,1.5 --minimize error --parse "step {step}: position {position}, error {error}"
"""

import argparse

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--damping", type=float, default=0.5, help="the damping ratio")
    parser.add_argument("--frequency", type=float, default=1.0, help="in radians per second")
    parser.add_argument("--steps", type=int, default=2000, help="of 0.01 seconds each")
    args = parser.parse_args()

    position, velocity, error = 1.0, 0.0, 0.0
    for step in range(1, args.steps + 1):
        velocity -= (
            0.01 * args.frequency * (2 * args.damping * velocity + args.frequency * position)
        )
        position += 0.01 * velocity
        error += 0.01 * abs(position)
        if step % 20 == 0:
            print(f"step {step}: position {position:.5f}, error {error:.5f}")
