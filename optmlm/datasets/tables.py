"""Small tables for regression."""

import numpy as np
import pandas as pd


def houses(n_rows: int = 200, seed: int = 0) -> pd.DataFrame:
    """Houses and their prices, for regression with one target.

    Args:
        n_rows: How many rows.
        seed: The same seed gives the same data.

    Returns:
        The features `area`, `rooms`, `age` and `distance`, and the target `price`, in thousands.
        The price has Gaussian noise of deviation 8.

    Examples:
        >>> from optmlm import datasets
        >>> datasets.houses(50).columns.tolist()
        ['area', 'rooms', 'age', 'distance', 'price']
    """
    random = np.random.default_rng(seed)
    area = random.uniform(40, 220, n_rows).round()
    rooms = np.clip(np.rint(area / 35 + random.normal(0, 0.7, n_rows)), 1, 8)
    age = random.uniform(0, 80, n_rows).round()
    distance = random.uniform(0.5, 25, n_rows).round(1)
    price_per_area = 1.6 + 2.4 * np.exp(-distance / 8) - 0.5 * np.sin(np.pi * age / 90)
    price = area * price_per_area + 6 * rooms + random.normal(0, 8, n_rows)
    whole = pd.DataFrame({"area": area, "rooms": rooms, "age": age}).astype(int)
    return whole.assign(distance=distance, price=price.round(1))


def buildings(n_rows: int = 300, seed: int = 0) -> pd.DataFrame:
    """Designs of a building, for regression with two targets that pull apart.

    Args:
        n_rows: How many rows.
        seed: The same seed gives the same data.

    Returns:
        The choices `compactness`, `glazing`, `insulation` and `shading`, and the targets
        `heating_load` and `cooling_load`. Each target has Gaussian noise of deviation 0.2.

    Examples:
        >>> from optmlm import datasets
        >>> datasets.buildings(50).columns[-2:].tolist()
        ['heating_load', 'cooling_load']
    """
    random = np.random.default_rng(seed)
    compactness = random.uniform(0.6, 1.0, n_rows).round(2)
    glazing = random.uniform(0.05, 0.5, n_rows).round(2)
    insulation = random.uniform(4, 30, n_rows).round()
    shading = random.uniform(0, 1, n_rows).round(2)
    sun = glazing * (1 - 0.7 * shading)
    heating = 14 + 80 / (compactness * (insulation + 2)) + 8 * glazing - 26 * sun
    cooling = 9 + 42 * sun + 0.18 * insulation * compactness + 10 * (compactness - 0.75) ** 2
    noise = random.normal(0, 0.2, (2, n_rows))
    return pd.DataFrame(
        {
            "compactness": compactness,
            "glazing": glazing,
            "insulation": insulation,
            "shading": shading,
            "heating_load": (heating + noise[0]).round(2),
            "cooling_load": (cooling + noise[1]).round(2),
        }
    )


def bakery(n_rows: int = 500, seed: int = 0) -> pd.DataFrame:
    """A bakery's daily demands, which rise and fall together and are less sure in the rain.

    Args:
        n_rows: How many rows.
        seed: The same seed gives the same data.

    Returns:
        A row a day, with the features `weekday` (text), `temperature` and `chance_of_rain`, and
        the targets `bread`, `croissants` and `cakes`.

    Examples:
        >>> from optmlm import datasets
        >>> datasets.bakery(3).weekday.tolist()
        ['Mon', 'Tue', 'Wed']
    """
    random = np.random.default_rng(seed)
    day = np.arange(n_rows)
    weekday = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])[day % 7]
    temperature = (12 - 9 * np.cos(2 * np.pi * day / 365) + random.normal(0, 3, n_rows)).round(1)
    rain, weekend = random.beta(0.7, 1.5, n_rows).round(2), day % 7 >= 5
    passers_by = (1 - 0.35 * rain) * (1.1 - ((temperature - 17) / 30) ** 2)
    usual = np.where(weekend[:, None], [200, 260, 60], [170, 120, 30]) * passers_by[:, None]
    luck = random.normal(size=(n_rows, 1)) + 0.6 * random.normal(size=(n_rows, 3))
    demand = np.rint(usual * np.exp((0.15 + 0.25 * rain[:, None]) * luck)).astype(int)
    days = pd.DataFrame({"weekday": weekday, "temperature": temperature, "chance_of_rain": rain})
    return days.join(pd.DataFrame(demand, columns=["bread", "croissants", "cakes"]))


def applicants(n_rows: int = 600, seed: int = 0) -> pd.DataFrame:
    """A college's past offers of a scholarship, and who enrolled, for a decision in each row.

    Args:
        n_rows: How many rows.
        seed: The same seed gives the same data.

    Returns:
        The features `grade`, `income` and `region` (text), the `scholarship` that was offered, and
        the target `enroll`, "yes" or "no". Money is in thousands, and counts for more where there
        is less of it.

    Examples:
        >>> from optmlm import datasets
        >>> datasets.applicants(50).columns.tolist()
        ['grade', 'income', 'region', 'scholarship', 'enroll']
    """
    random = np.random.default_rng(seed)
    grade = random.uniform(2.5, 4, n_rows).round(2)
    income = random.uniform(20, 140, n_rows).round().astype(int)
    region = random.integers(0, 3, n_rows)
    scholarship = random.uniform(0, 20, n_rows).round(1)
    score = -2 - 2 * (grade - 3.25) + (income - 80) / 50 + np.array([1, 0, -1])[region]
    score += scholarship * (0.5 - income / 400)
    enrolls = random.random(n_rows) < 1 / (1 + np.exp(-score))
    return pd.DataFrame(
        {
            "grade": grade,
            "income": income,
            "region": np.array(["local", "national", "abroad"])[region],
            "scholarship": scholarship,
            "enroll": np.where(enrolls, "yes", "no"),
        }
    )
