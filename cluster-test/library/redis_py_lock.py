"""Takes redis-py's Lock "a" on each node as told on stdin, and prints on how many it has it."""

import sys

import redis


def main() -> None:
    locks = [redis.from_url(url).lock("a", timeout=90) for url in sys.argv[1].split(",")]
    held = []
    for line in sys.stdin:
        if line == "acquire\n":
            held = [lock for lock in locks if lock.acquire(blocking=False)]
        else:
            while held:
                held.pop().release()
        print(len(held), flush=True)


if __name__ == "__main__":
    main()
