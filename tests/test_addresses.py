"""The quick way to an `httpx.URL` gives what httpx's own parser gives."""

import random

import httpx

from gateway.transport.addresses import parsed

ORIGINS = [
    "http://127.0.0.1:80",
    "https://API.test:8443",
    "http://[::1]:9",
    "https://u:p@a.test",
    "http://a:x",
]
PIECES = [*'///??a7.~:@&=+,;[]#% \\"<{|^`é\n', "..", "/./", "%2F", "%2e", "%zz", "items"]


def reading(parse, address):
    try:
        url = parse(address)
    except httpx.InvalidURL:
        return None
    return str(url), url.scheme, url.netloc, url.raw_path, url.fragment


def test_it_agrees_with_httpx():
    chance = random.Random(1)
    for _ in range(10_000):
        address = f"{chance.choice(ORIGINS)}/{''.join(chance.choices(PIECES, k=chance.randint(0, 6)))}"
        assert reading(parsed, address) == reading(httpx.URL, address), address


def test_it_keeps_the_limit_on_length():
    assert reading(parsed, "http://a.test/" + "a" * 65_536) is None
