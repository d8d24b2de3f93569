"""How the time to plan grows with the site."""

import time
from random import Random

from bench.table import print_table
from sluice.invalidator.settings import Settings
from sluice_cli.services.plan import preview
from sluice_cli.services.site_keys import Deploy

RUNS = 5


def half_changed(keys: list[str]) -> Deploy:
    return Deploy(frozenset(Random(1).sample(keys, len(keys) // 2)), frozenset(keys))


def pages(count: int) -> list[str]:
    return [f"docs/v{n % 7}/{n // 7 % 40}/{n}/index.html" for n in range(count)]


def hashed_assets(count: int) -> list[str]:
    random = Random(0)
    return [f"static/{random.getrandbits(64):016x}.js" for _ in range(count)]


def nested(count: int) -> list[str]:
    return ["d/" * (n % 500) + str(n) for n in range(count)]


def seconds_to_plan(deploy: Deploy) -> float:
    began = time.process_time()
    preview(deploy, Settings())
    return time.process_time() - began


def main() -> None:
    rows = []
    shapes = {"Pages": pages, "Hashed assets": hashed_assets, "Nested up to 500 deep": nested}
    for name, shape in shapes.items():
        deploys = [half_changed(shape(count)) for count in (20_000, 200_000)]
        runs = [[seconds_to_plan(deploy) for deploy in deploys] for _ in range(RUNS)]
        small, large = map(min, zip(*runs, strict=True))
        rows.append([name, f"{small:.3f} s", f"{large:.3f} s", f"{large / small:.1f}"])
    header = ["Keys", "10,000 of 20,000", "100,000 of 200,000", "Ratio"]
    print_table(f"Time to plan, best of {RUNS}", header, rows)


if __name__ == "__main__":
    main()
