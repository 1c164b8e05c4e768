// Printing a parameter takes its address, so that it lives in the frame even in optimised code.
#[derive(Debug, Clone, Copy)]
struct Three(u64, u64, u64);

#[inline(never)]
fn spread(n: u64) -> Three {
    println!("{}", n);
    Three(n, n + 1, n + 2)
}

#[inline(never)]
fn many(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u32, three: Three, text: &str) -> u64 {
    println!("{} {} {} {} {} {} {} {:?} {}", a, b, c, d, e, f, g, three, text);
    a + g as u64
}

#[inline(never)]
fn ignored(n: u64) -> u64 {
    println!("{}", n);
    n + 100
}

#[inline(never)]
fn wide(n: u64) -> Option<u128> {
    println!("{}", n);
    Some(n as u128)
}

#[inline(never)]
fn choose(some: Option<u32>, none: Option<u32>) -> u32 {
    some.unwrap_or(1) + none.unwrap_or(2)
}

fn main() {
    let n = std::env::args().count() as u64;
    let sum = many(n, n + 1, n + 2, n + 3, n + 4, n + 5, n as u32 + 6, spread(n), &n.to_string());
    ignored(n);
    let given = |limit| if n < limit { Some(n as u32 + 4) } else { None };
    println!("{} {:?} {}", sum, wide(n), choose(given(2), given(1)));
}
