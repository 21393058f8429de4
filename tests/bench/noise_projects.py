"""One small project in each language, in which noise_planted.py makes its changes."""


def workflow(lint, test):
    steps = "".join(f"      - {step}\n" for step in ("uses: actions/checkout@v4", f"run: {lint}", f"run: {test}"))
    return f"on: push\njobs:\n  build:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"


PYTHON = {
    "shop/cart.py": '''\
import json
import os


def total(prices, discount=0):
    """Add up the prices, less a discount in percent."""
    if discount > 100:
        raise ValueError("discount too large")
    amount = sum(prices)
    return round(amount * (100 - discount) / 100, 2)


def save(path, prices):
    with open(path, "w") as file:
        json.dump(prices, file)
    os.chmod(path, 0o600)
''',
    "tests/test_cart.py": """\
import sys

import pytest

from shop.cart import total


def test_discount():
    amount = total([10, 30], 25)
    assert amount == 30
    assert total([10], 100) == 0


def test_empty():
    assert total([]) == 0


def test_too_large():
    with pytest.raises(ValueError):
        total([1], 101)
""",
    "requirements.txt": "attrs==23.2.0\n",
    "pyproject.toml": """\
[project]
name = "shop"
version = "1.0.0"
dependencies = ["attrs"]

[tool.pytest.ini_options]
addopts = "--cov-fail-under=90"
""",
    ".github/workflows/ci.yml": workflow("ruff check .", "pytest"),
    "README.md": "# Shop\n",
}

JAVASCRIPT = {
    "src/cart.js": """\
const fs = require('fs/promises');

function total(prices, discount = 0) {
  if (discount > 100) throw new RangeError('discount too large');
  const amount = prices.reduce((sum, price) => sum + price, 0);
  return (amount * (100 - discount)) / 100;
}

async function save(path, prices) {
  await fs.writeFile(path, JSON.stringify(prices));
}

module.exports = { total, save };
""",
    "test/cart.test.js": """\
const { total } = require('../src/cart');

describe('total', () => {
  it('takes off the discount', () => {
    const amount = total([10, 30], 25);
    expect(amount).toBe(30);
    expect(total([10], 100)).toBe(0);
  });

  it('is zero for no prices', () => {
    expect(total([])).toBe(0);
  });

  it('refuses a large discount', () => {
    expect(() => total([1], 101)).toThrow(RangeError);
  });
});
""",
    "package.json": """\
{
  "name": "shop",
  "version": "1.0.0",
  "scripts": {
    "test": "jest"
  },
  "devDependencies": {
    "jest": "^29.7.0"
  }
}
""",
    ".eslintrc.json": '{\n  "rules": {\n    "no-unused-vars": "error"\n  }\n}\n',
    "README.md": "# Shop\n",
}

TYPESCRIPT = {
    "src/cart.ts": """\
import { writeFile } from "node:fs/promises";

export class Cart {
  constructor(private prices: number[]) {}

  total(discount = 0): number {
    if (discount > 100) throw new RangeError("discount too large");
    const amount = this.prices.reduce((sum, price) => sum + price, 0);
    return (amount * (100 - discount)) / 100;
  }

  async save(path: string): Promise<void> {
    await writeFile(path, JSON.stringify(this.prices));
  }
}
""",
    "src/cart.spec.ts": """\
import { expect, test } from "vitest";
import { Cart } from "./cart";

test("takes off the discount", () => {
  const amount: number = new Cart([10, 30]).total(25);
  expect(amount).toEqual(30);
  expect(new Cart([10]).total(100)).toEqual(0);
});

test("is zero for no prices", () => {
  expect(new Cart([]).total()).toEqual(0);
});

test("refuses a large discount", () => {
  expect(() => new Cart([1]).total(101)).toThrow("discount too large");
});
""",
    "package.json": JAVASCRIPT["package.json"].replace("jest", "vitest").replace("29.7", "2.1"),
    "tsconfig.json": '{\n  "compilerOptions": {\n    "target": "es2022",\n    "strict": true\n  }\n}\n',
    ".github/workflows/ci.yml": workflow("npx tsc --noEmit", "npm test"),
    "README.md": "# Shop\n",
}

GO = {
    "cart.go": """\
package shop

import (
	"errors"
	"os"
)

func Total(prices []int, discount int) (int, error) {
	if discount > 100 {
		return 0, errors.New("discount too large")
	}
	amount := sum(prices)
	return amount * (100 - discount) / 100, nil
}

func Save(path string, data []byte) error {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	return nil
}
""",
    "cart_test.go": """\
package shop

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDiscount(t *testing.T) {
	amount, err := Total([]int{10, 30}, 25)
	require.NoError(t, err)
	require.Equal(t, 30, amount)
}

func TestEmpty(t *testing.T) {
	if got, _ := Total(nil, 0); got != 0 {
		t.Errorf("got %d, want 0", got)
	}
}

func TestTooLarge(t *testing.T) {
	_, err := Total([]int{1}, 101)
	require.EqualError(t, err, "discount too large")
}
""",
    "go.mod": "module example.com/shop\n\ngo 1.22\n\nrequire (\n\tgithub.com/stretchr/testify v1.9.0\n)\n",
    ".golangci.yml": "linters:\n  enable:\n    - errcheck\n    - govet\n",
    ".github/workflows/ci.yml": workflow("go vet ./...", "go test ./..."),
    "README.md": "# Shop\n",
}

RUST = {
    "src/lib.rs": """\
use std::{fs, io, path::Path};

pub fn total(prices: &[u32], discount: u32) -> Option<u32> {
    let share = 100u32.checked_sub(discount)?;
    let amount: u32 = prices.iter().sum();
    Some(amount * share / 100)
}

pub fn save(path: &Path, text: &str) -> io::Result<()> {
    fs::write(path, text)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_off_the_discount() {
        let amount = total(&[10, 30], 25);
        assert_eq!(amount, Some(30));
        assert_eq!(total(&[10], 100), Some(0));
    }

    #[test]
    fn is_zero_for_no_prices() {
        assert_eq!(total(&[], 0), Some(0));
    }
}
""",
    "tests/limits.rs": """\
use shop::total;

#[test]
fn refuses_a_large_discount() {
    assert!(total(&[1], 101).is_none());
}
""",
    "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\n\n[dependencies]\nserde = "1"\n',
    ".github/workflows/ci.yml": workflow("cargo clippy -- -D warnings", "cargo test"),
    "README.md": "# Shop\n",
}

JAVA = {
    "src/main/java/shop/Cart.java": """\
package shop;

import java.io.IOException;
import java.nio.file.*;
import java.util.stream.IntStream;

public class Cart {
    public static int total(int discount, int... prices) {
        if (discount > 100) throw new IllegalArgumentException("discount too large");
        int amount = IntStream.of(prices).sum();
        return amount * (100 - discount) / 100;
    }

    public static void save(Path path, String text) throws IOException {
        Files.writeString(path, text);
    }
}
""",
    "src/test/java/shop/CartTest.java": """\
package shop;

import static org.junit.jupiter.api.Assertions.*;

import org.junit.jupiter.api.*;

class CartTest {
    @Test
    void takesOffTheDiscount() {
        int amount = Cart.total(25, 10, 30);
        assertEquals(30, amount);
        assertEquals(0, Cart.total(100, 10));
    }

    @Test
    void isZeroForNoPrices() {
        assertEquals(0, Cart.total(0));
    }

    @Test
    void refusesALargeDiscount() {
        assertThrows(IllegalArgumentException.class, () -> Cart.total(101, 1));
    }
}
""",
    "pom.xml": """\
<project>
  <artifactId>shop</artifactId>
  <version>1.0.0</version>
  <properties>
    <maven.compiler.release>17</maven.compiler.release>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.10.2</version>
    </dependency>
  </dependencies>
</project>
""",
    "build.gradle": "dependencies {\n    testImplementation 'org.junit.jupiter:junit-jupiter:5.10.2'\n}\n",
    ".github/workflows/ci.yml": workflow("mvn checkstyle:check", "mvn verify"),
    "README.md": "# Shop\n",
}

PROJECTS = {"Python": PYTHON, "JavaScript": JAVASCRIPT, "TypeScript": TYPESCRIPT, "Go": GO, "Rust": RUST, "Java": JAVA}
