// Holds each type of Rust's library that Sonde knows. It prints what probes must record, as containers.cc does.
#![allow(dead_code)]
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Point { x: i32, y: i64 }
#[derive(Clone, Copy)]
pub struct Id(u32);
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Foreign(u32);
#[derive(Clone)]
pub enum Shape { Dot, Circle(f64), Pair(u8, i16), Named { label: String, at: Point } }
#[derive(Clone, Copy)]
pub enum Small { Stop, Go(u16), Back(u16) }

pub struct All {
    text: String,
    ints: Vec<i32>,
    points: Vec<Point>,
    names: Vec<String>,
    boxed_slice: Box<[u16]>,
    queue: VecDeque<i32>,
    number: Option<u32>,
    letter: Option<char>,
    nested: Option<Option<bool>>,
    title: Option<String>,
    list: Option<Vec<i32>>,
    place: Option<Box<Point>>,
    outcome: Result<i64, String>,
    sure: Result<u32, Infallible>,
    shapes: Vec<Shape>,
    counted: Rc<Point>,
    atomic: Arc<Vec<i32>>,
    name: Arc<str>,
    part: Rc<[i64]>,
    cell: Cell<i32>,
    checked: Rc<RefCell<Point>>,
    counter: AtomicI32,
    hashed: HashMap<i32, i32>,
    seen: HashSet<i32>,
    sorted: BTreeMap<i32, i32>,
}

trait Json { fn json(&self) -> String; }
macro_rules! plain { ($($t:ty)*) => { $(impl Json for $t { fn json(&self) -> String { format!("{:?}", self) } })* } }
plain!(u8 u16 u32 u64 usize i16 i32 i64 f32 f64 bool str String);
macro_rules! json { ($([$($g:tt)*] $t:ty, $v:ident => $e:expr;)*) => {
    $(impl<$($g)*> Json for $t { fn json(&self) -> String { let $v = self; $e } })* } }
fn one(name: &str, value: String) -> String {
    if value.is_empty() { format!("{:?}", name) } else { format!("{{{:?}:{}}}", name, value) }
}
json! {
    [] char, c => (*c as u32).json();
    [] (), _v => String::new();
    [] Infallible, v => match *v {};
    [] Point, p => format!("{{\"x\":{},\"y\":{}}}", p.x, p.y);
    [] Id, v => one("__0", v.0.json());
    [] Foreign, v => one("__0", v.0.json());
    [T: Json + ?Sized] &T, v => (**v).json();
    [T: Json] [T], v => format!("[{}]", v.iter().map(T::json).collect::<Vec<_>>().join(","));
    [T: Json] Vec<T>, v => v[..].json();
    [T: Json] Option<T>, v => v.as_ref().map_or("\"None\"".into(), |v| one("Some", v.json()));
    [T: Json, E: Json] Result<T, E>, v => match v { Ok(v) => one("Ok", v.json()), Err(e) => one("Err", e.json()) };
    [] Small, v => match v {
        Small::Stop => "\"Stop\"".into(), Small::Go(n) => one("Go", n.json()), Small::Back(n) => one("Back", n.json()) };
    [] Shape, v => match v {
        Shape::Dot => "\"Dot\"".into(),
        Shape::Circle(radius) => one("Circle", radius.json()),
        Shape::Pair(a, b) => one("Pair", format!("{{\"__0\":{},\"__1\":{}}}", a, b)),
        Shape::Named { label, at } => one("Named", format!("{{\"label\":{:?},\"at\":{}}}", label, at.json())) };
}

#[inline(never)]
fn expect(function: &str, fetch: &str, value: Option<String>) {
    println!("{}\t{}\t{}", function, fetch, value.as_deref().unwrap_or("null"));
}

/// Keeps the optimiser from knowing, or dropping, a value.
#[inline(always)]
fn hide<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };
    std::mem::forget(value);
    copy
}

#[inline(never)]
pub fn look(a: &All, i: usize, ints: &Vec<i32>, slice: &[Point]) { hide((a, i, ints, slice)); }

#[inline(never)]
fn tell(a: &All, i: usize) {
    macro_rules! same { ($($e:expr),*) => { $(expect("look", stringify!($e), Some($e.json()));)* } }
    macro_rules! is { ($($f:literal => $e:expr),*) => { $(expect("look", $f, $e.map(|v| v.json()));)* } }
    let (ints, slice) = (&a.ints, &a.points[a.points.len() / 2..]);
    same!(a.text, a.ints, a.points, a.names, a.boxed_slice, a.number, a.letter, a.nested, a.title, a.list,
          a.outcome, a.sure, a.shapes, a.counted.y, a.name, a.part, ints, slice);
    is!("len(a.text)" => Some(a.text.len()), "len(ints)" => Some(ints.len()), "*ints" => Some(ints),
        "ints[i]" => ints.get(i), "slice[i].y" => slice.get(i).map(|p| p.y), "len(slice)" => Some(slice.len()),
        "a.names[i]" => a.names.get(i), "a.queue[i]" => a.queue.get(i),
        "a.queue" => Some(a.queue.iter().collect::<Vec<_>>()),
        "*a.number" => a.number, "a.number.Some.0" => a.number, "a.place.x" => a.place.as_ref().map(|p| p.x),
        "a.list[i]" => a.list.as_ref().and_then(|list| list.get(i)), "a.outcome.Err" => a.outcome.as_ref().err(),
        "a.counted" => Some(format!("{:p}", a.counted)), "*a.counted" => Some(*a.counted),
        "a.atomic[1]" => a.atomic.get(1), "len(a.atomic)" => Some(a.atomic.len()), "a.cell" => Some(a.cell.get()),
        "a.checked.x" => Some(a.checked.borrow().x), "a.counter" => Some(a.counter.load(Ordering::Relaxed)),
        "len(a.hashed)" => Some(a.hashed.len()), "len(a.seen)" => Some(a.seen.len()),
        "len(a.sorted)" => Some(a.sorted.len()), "a.ints.len" => Some(a.ints.len()));
    hide(look as fn(_, _, _, _))(a, i, ints, slice);
}

/// Each function takes a value and returns it, so that both travel as the compiler passes that type.
/// Its name keeps the compiler from merging it with another.
macro_rules! passed { ($($name:ident: $t:ty = $($v:expr),*;)*) => {
    $(#[inline(never)] pub fn $name(value: $t) -> $t { hide(stringify!($name)); hide(value) })*
    fn pass() { $($(
        let value: $t = $v;
        expect(stringify!($name), "value", Some(value.json()));
        expect(stringify!($name), "$retval", Some(hide($name(hide(value))).json()));
    )*)* }
} }

passed! {
    byte: Option<u8> = Some(200), None;
    word: Option<u32> = Some(7), None;
    long: Option<i64> = Some(-7), None;
    real: Option<f64> = Some(2.5), None;
    single: Option<f32> = Some(1.5), None;
    truth: Option<bool> = Some(false), None;
    text: Option<&'static str> = Some("some"), None;
    part: &'static [i32] = &[1, 2, 3], &[];
    alike: Result<i32, i32> = Ok(1), Err(-2);
    signs: Result<i32, u32> = Ok(-1), Err(2);
    wide_signs: Result<i64, u64> = Ok(-1), Err(2);
    sizes: Result<u32, u8> = Ok(70000), Err(3);
    wide_sizes: Result<u64, u8> = Ok(1 << 40), Err(3);
    mixed: Result<f64, u64> = Ok(0.5), Err(3);
    unit: Result<(), i32> = Ok(()), Err(4);
    small: Small = Small::Stop, Small::Go(5), Small::Back(6);
    twice: Option<Option<u32>> = Some(Some(8)), Some(None), None;
    id: Option<Id> = Some(Id(9)), None;
    foreign: Option<Foreign> = Some(Foreign(9)), None;
    owned: Result<Vec<i32>, String> = Ok(vec![4, 5]), Err("failed".into());
}

fn main() {
    let point = Point { x: 3, y: -4 };
    let mut a = All {
        text: String::new(), ints: vec![], points: vec![], names: vec![], boxed_slice: Box::new([]),
        queue: VecDeque::with_capacity(7), number: None, letter: None, nested: None, title: None, list: None,
        place: None, outcome: Ok(-1), sure: Ok(6), shapes: vec![], counted: Rc::new(point),
        atomic: Arc::new(vec![8, 9]), name: "shared".into(), part: vec![5, -6].into(), cell: Cell::new(11),
        checked: Rc::new(RefCell::new(point)), counter: AtomicI32::new(-3), hashed: HashMap::new(),
        seen: HashSet::new(), sorted: BTreeMap::new(),
    };
    tell(&a, 0);
    for i in 0..5 {
        a.ints.push(10 * i - 7);
        a.points.push(Point { x: i, y: -i as i64 });
        a.names.push("n".repeat(i as usize));
        if i % 2 == 0 { a.queue.push_back(i) } else { a.queue.push_front(i) }
        a.hashed.insert(i % 4, i);
        a.seen.insert(i % 3);
        a.sorted.insert(i % 2, i);
    }
    a.text.push_str("text");
    a.boxed_slice = Box::new([1, 2]);
    a.shapes = vec![Shape::Dot, Shape::Circle(1.5), Shape::Pair(1, -2), Shape::Named { label: "it".into(), at: point }];
    (a.number, a.letter, a.nested, a.title) = (Some(0), Some('x'), Some(None), Some("title".into()));
    (a.list, a.place, a.outcome) = (Some(vec![1, 2]), Some(Box::new(point)), Err("no".into()));
    tell(&a, 1);
    (a.number, a.nested, a.title, a.list) = (None, Some(Some(true)), None, None);
    a.ints.truncate(2);
    tell(&a, 2);
    pass();

    let (step, ints) = (hide(2), &a.ints);
    let label = String::from("sum");
    let add = move |more: i32| {
        hide(&label); /* captures */
        step + ints[1] + more
    };
    assert_eq!(hide(&add as &dyn Fn(i32) -> i32)(3), 8);
}
