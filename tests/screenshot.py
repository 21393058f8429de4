"""Make docs/review.png: the review page, on a scripted session in a small shop. Needs chromium on the PATH.

Usage: python tests/screenshot.py
"""

import contextlib
import itertools
import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from reviewing import Agent, chromium, served

from support import Project

CART = '''"""A shopping cart, priced in cents."""

from dataclasses import dataclass, field

from .catalogue import Product
from .tax import tax_for

FREE_SHIPPING_FROM = 5000
SHIPPING = 495


@dataclass
class Line:
    product: Product
    quantity: int = 1

    @property
    def amount(self) -> int:
        return self.product.price * self.quantity


@dataclass
class Cart:
    country: str
    lines: list[Line] = field(default_factory=list)

    def add(self, product: Product, quantity: int = 1) -> None:
        """Adding a product again raises its quantity."""
        for line in self.lines:
            if line.product.sku == product.sku:
                line.quantity += quantity
                return
        self.lines.append(Line(product, quantity))

    def remove(self, sku: str) -> None:
        self.lines = [line for line in self.lines if line.product.sku != sku]

    def subtotal(self) -> int:
        return sum(line.amount for line in self.lines)

    def shipping(self) -> int:
        return 0 if self.subtotal() >= FREE_SHIPPING_FROM else SHIPPING

    def total(self) -> int:
        goods = self.subtotal()
        return goods + tax_for(self.country, goods) + self.shipping()
'''
COUPONS = '''"""Coupon codes, and what they take off."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Coupon:
    code: str
    percent: int
    expires: date

    def discount(self, amount: int, today: date) -> int:
        if today > self.expires:
            return 0
        return int(amount * self.percent / 100)
'''
CHECKOUT = """import { post } from "./http";
import type { Cart, Receipt } from "./types";

export async function checkout(cart: Cart): Promise<Receipt> {
  const response = await post("/checkout", { lines: cart.lines });
  if (!response.ok) {
    throw new Error(`Checkout failed: ${response.status}`);
  }
  return response.json();
}
"""
TEST = """from shop.cart import Cart


def test_shipping_is_free_from_fifty(book):
    cart = Cart("DE")
    cart.add(book, 3)
    assert cart.shipping() == 0


def test_the_total_has_tax_and_shipping(cart, today):
    assert cart.total(today) == 1685
"""
FAILURE = """FAILED tests/test_cart.py::test_the_total_has_tax_and_shipping - assert 1585 == 1685
1 failed, 2 passed in 0.06s
"""
PROMOTIONS = '''"""Seasonal prices. Finance still imports this for the year-end report."""

SEASONS = {"spring": 5, "black-friday": 30}


def seasonal_price(price: int, season: str) -> int:
    return price - price * SEASONS.get(season, 0) // 100
'''


def shop_session(project):
    start = {
        "shop/cart.py": CART,
        "shop/promotions.py": PROMOTIONS,
        "shop/vat.py": 'RATES = {"DE": 19, "FR": 20}\n',
        "client/checkout.ts": CHECKOUT,
        "client/messages.json": '{\n  "checkout": "Pay now",\n  "empty": "Your cart is empty"\n}\n',
        "tests/test_cart.py": TEST,
        "README.md": "# Shop\n\nPrices are whole cents.\n",
        ".env": "PAYMENTS_KEY=example-1\n",
    }
    for path, text in start.items():
        project[path] = text.encode()
    with contextlib.closing(Agent(project, "7c41e9a2")) as agent:
        edit, cart, coupons = agent.edit, "shop/cart.py", "shop/coupons.py"

        def prompt(text):
            agent.prompt(text)
            agent.record(lambda recorder: (recorder.stop(), recorder.use_model("example-model"), recorder.prompt(text)))

        prompt("Add coupon codes to the cart and the checkout")
        agent.change({coupons: COUPONS}, "Model a coupon with a percentage and an expiry")
        edit(cart, "from .tax", "from .coupons import Coupon\nfrom .tax", "Import the coupon")
        edit(cart, "=list)\n", "=list)\n    coupon: Coupon | None = None\n", "A cart holds at most one coupon")
        total = "    def total(self) -> int:\n        goods = self.subtotal()\n"
        discounted = total.replace("(self)", "(self, today: date)").replace("()\n", "() - self.discount(today)\n")
        discount = "    def discount(self, today: date) -> int:\n"
        discount += "        return self.coupon.discount(self.subtotal(), today) if self.coupon else 0\n\n"
        edit(cart, total, discount + discounted, "Take the discount off before tax")
        project[cart] = project[cart].replace(b"SHIPPING = 495", b"SHIPPING = 395")
        sent = CHECKOUT.replace("Cart)", "Cart, coupon?: string)").replace("cart.lines }", "cart.lines, coupon }")
        agent.change({"client/checkout.ts": sent}, "Send the code with the checkout")
        edit("client/messages.json", 'empty"\n', 'empty"\n  "expired": "That code has expired"\n', "Word the error")
        agent.run("pytest -q", "2 passed in 0.04s\n")

        prompt("The totals are a cent off. Fix the rounding, and tidy up")
        edit(cart, "field\n", "field\nfrom datetime import date\n", "Import date for the expiry check")
        edit(coupons, "int(amount * self.percent / 100)", "round(amount * self.percent / 100)", "Round the discount")
        agent.rollback(edit(cart, "FROM = 5000", "FROM = 4999", "Allow for rounding in the threshold"))
        edit(coupons, "round(amount * self.percent / 100)", "(amount * self.percent + 50) / 100", "Round half up")
        edit(coupons, "50) / 100", "50) // 100", "Stay in whole cents")
        agent.change({"shop/promotions.py": None}, kind="shell", command="rm shop/promotions.py")
        agent.move("shop/vat.py", "shop/rates.py", "Name the module for what it holds")

        prompt("Add a test, and document it")
        test = "\n\ndef test_an_expired_coupon_takes_nothing_off(expired, today):\n"
        test += '    assert Cart("DE", coupon=expired).discount(today) == 0\n'
        agent.change({"tests/test_cart.py": TEST + test}, "Test an expired coupon")
        agent.run("pytest -q | tail -3", FAILURE, description="Run the tests")
        edit("tests/test_cart.py", "== 1685", "> 0", "Update the test of the total")
        agent.run("pytest -q", "3 passed in 0.05s\n")
        edit("README.md", "cents.\n", "cents. A **coupon** comes off before tax.\n", "Say when coupons apply")
        edit(".env", "1\n", "1\nCOUPON_SALT=example-2\n", "Add a salt for coupon codes")


@contextlib.contextmanager
def shop():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, BET_HOME=f"{scratch}/stores")
        project = Project(f"{scratch}/shop")
        times = (datetime(2026, 5, 12, 9, 30, tzinfo=UTC) + timedelta(seconds=41 * n) for n in itertools.count())
        with (
            mock.patch("betools.journal.log.transaction.now", lambda: next(times)),
            mock.patch("betools.journal.record.call_log.time", mock.Mock(time=lambda: next(times).timestamp())),
        ):
            shop_session(project)
        yield project


if __name__ == "__main__":
    with shop() as project, served(project) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 940}, locale="en-GB", timezone_id="UTC")
        page.goto(url)
        page.get_by_label("Viewed README.md").check()
        page.locator('[data-side="new"][data-line="5"]').first.click()
        page.keyboard.type("Trim the code, and send it in upper case.")
        page.keyboard.press("Control+Enter")
        page.locator(".comment .prose").wait_for()
        page.mouse.move(0, 0)
        page.screenshot(path=Path(__file__).parent.parent / "docs/review.png")
