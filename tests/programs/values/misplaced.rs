// A struct of which only a part is in the frame, and a pointer that a loop replaces by an offset.
#![allow(dead_code)]
use std::hint::black_box;

#[derive(Clone, Copy)]
pub struct Position {
    offset: usize,
    line: usize,
    column: usize,
}

#[derive(Clone, Copy)]
pub struct Span {
    start: Position,
    end: Position,
}

#[inline(never)]
fn bump(at: &mut Position) {
    black_box(&mut *at).offset += 1;
}

#[inline(never)]
pub fn take(at: &mut Position, out: &mut (Span, u8)) {
    let span = Span { start: *at, end: Position { offset: at.offset + 1, line: at.line, column: at.column + 1 } };
    bump(at);
    bump(at); /* spanned */
    *out = (span, 1);
}

#[inline(never)]
pub fn classify(spans: &[Span]) -> u16 {
    let mut flags = 7;
    for span in spans {
        if span.end.line == 9 {
            flags ^= black_box(1);
        }
        flags += black_box(span.end.column as u16); /* classified */
    }
    flags
}

fn main() {
    let mut at = black_box(Position { offset: 10, line: 2, column: 3 });
    let mut out = (Span { start: at, end: at }, 0);
    take(&mut at, black_box(&mut out));
    black_box(classify(black_box(&[out.0; 3][..])));
}
