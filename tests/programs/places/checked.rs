// Each checked operation has a call that never returns, just before the rest of another line.
fn scale(number: u64, factor: u64) -> u64 {
    let mut result = number * factor;
    result -= 1; // once for each call
    result
}

fn main() {
    for number in 1..5 {
        println!("{}", scale(number, 7));
    }
}
