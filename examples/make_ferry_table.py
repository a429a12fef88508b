"""Write a SYNTHETIC table of ferry bookings, messy in the ways that real tables are.

    python examples/make_ferry_table.py FOLDER

Nobody in it exists: the names are random syllables, and every value comes from a seeded generator.
It writes made_up_bookings.csv, with the target `no_show`, and made_up_new_bookings.csv, without.
"""

import csv
import datetime as dt
import math
import random
import sys
from pathlib import Path

SYLLABLES = ["ba", "dor", "el", "fi", "gan", "hu", "ix", "ko", "lun", "mir", "op", "qua", "rez", "tal", "vo"]
# For each: how common it is, and what it adds to the log odds of not turning up.
TITLES = {"Mr.": (40, 0.3), "Ms.": (25, 0.0), "Mrs.": (22, -0.6), "Dr.": (10, 1.8), "Capt.": (3, -2.0)}
ROUTES = {"North Isle": (50, 0.0), "South Isle": (30, -0.9), "Outer Reef": (20, 1.2)}
DECKS = {"A": (15, -1.8), "B": (25, -0.6), "C": (25, 0.4), "": (35, 1.0)}


def booking(number, rng):
    def pick(options):
        choice = rng.choices(list(options), [weight for weight, _ in options.values()])[0]
        return choice, options[choice][1]

    def word():
        return "".join(rng.choices(SYLLABLES, k=3)).title()

    def sometimes(value, missing_share):
        return "" if rng.random() < missing_share else value

    (title, by_title), (route, by_route), (deck, by_deck) = pick(TITLES), pick(ROUTES), pick(DECKS)
    sailing = dt.date(2025, 1, 1) + dt.timedelta(days=rng.randrange(540))
    age, party = rng.randint(18, 85), rng.choice([1, 1, 1, 2, 2, 3, 4, 5])
    luggage = round(rng.uniform(0, 30), 1)
    fare = party * rng.lognormvariate(3.4 - by_deck / 3, 0.25)
    log_odds = by_title + by_route + by_deck - 1.3 * (sailing.weekday() >= 5) - 0.1 * luggage - 0.02 * age + 2
    return {
        "booking_id": f"{number:05}",
        "name": f"{word()}, {title} {word()}",
        "age": sometimes(age, 0.15),
        "party": party,
        "sailing": f"{sailing:%d/%m/%Y}",
        "route": sometimes(route, 0.02),
        "cabin": deck and f"{deck}{rng.randint(1, 120)}",
        "luggage": sometimes(f"{luggage} kg", 0.08),
        "fare": f"${fare:,.2f}",
        "currency": "USD",
        "no_show": sometimes("yes" if rng.random() < 1 / (1 + math.exp(-log_odds)) else "no", 0.01),
    }


def main(folder):
    rng = random.Random(0)
    rows = [booking(number, rng) for number in range(1, 1501)]
    folder.mkdir(parents=True, exist_ok=True)
    for name, part, columns in [
        ("made_up_bookings.csv", rows[:1200], list(rows[0])),
        ("made_up_new_bookings.csv", rows[1200:], list(rows[0])[:-1]),
    ]:
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(part)
        print(f"Wrote {folder / name}: {len(part)} synthetic rows.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo"))
