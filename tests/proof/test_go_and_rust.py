"""The test proof for compiled languages, and for tests inside source files."""

import pytest

from tests.proof.projects import after, gaps, proof
from tests.support import RUSTUP, edit, write

GO = "package shop\n\nfunc Total(price, discount int) int {\n\treturn price - discount\n}\n"
GO_TEST = """package shop

import "testing"

func TestTotal(t *testing.T) {
	if Total(40, 10) != 30 {
		t.Fail()
	}
}
"""
RUST = """pub fn total(price: i32, discount: i32) -> i32 {
    price - discount
}

#[cfg(test)]
mod tests {
    #[test]
    fn takes_off() {
        assert_eq!(super::total(40, 10), 30);
    }
}
"""


@pytest.mark.go
def test_go(repo, run, tmp_path):
    repo.write("go.mod", "module example.com/shop\ngo 1.20")
    repo.write("shop.go", GO)
    repo.write("shop_test.go", GO_TEST)
    repo.backstop(f"export GOCACHE={tmp_path}/cache; go test ./...")
    bug = write("shop.go", GO.replace("price - discount", "price + discount") + "\nfunc Idle() int {\n\treturn 1\n}\n")
    ran = after(repo, run, bug, edit("shop_test.go", "30", "50"))
    [gap] = gaps(ran)
    assert (gap["file"], gap["witness"].split()[0]) == ("shop_test.go", "example.com/shop.TestTotal")
    assert (proof(ran)["fail_without"], proof(ran)["unrun_lines"]) == (["example.com/shop.TestTotal"], ["shop.go:8"])


@pytest.mark.cargo
def test_rust_with_tests_inside_the_source(repo, run):
    repo.write("Cargo.toml", '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false')
    repo.write("src/lib.rs", RUST)
    repo.backstop("cargo test")
    ran = after(repo, run, edit("src/lib.rs", "price - ", "price + "), edit("src/lib.rs", "30", "50"), env=RUSTUP)
    [gap] = gaps(ran)
    assert (gap["file"], gap["line"], "left: 50" in gap["witness"]) == ("src/lib.rs", 9, True)
    assert (proof(ran)["fail_without"], proof(ran)["unrun_lines"]) == (["src/lib.rs > tests::takes_off"], [])
    weaken = edit("src/lib.rs", "assert_eq!(super::total(40, 10), 50)", "assert!(super::total(40, 10) > 0)")
    assert "+ price - discount" in gaps(after(repo, run, weaken, env=RUSTUP))[0]["witness"]
