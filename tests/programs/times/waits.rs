// Functions that end in a jump to the library, and through a trait object; and an async function.
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::time::Duration;

#[inline(never)]
#[no_mangle]
pub fn nap(time: Duration) {
    std::thread::sleep(time)
}

#[inline(never)]
#[no_mangle]
pub fn apply(work: &dyn Fn(u64) -> u64, id: u64) -> u64 {
    work(id)
}

struct Twice(u32);

impl Future for Twice {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        self.0 += 1;
        if self.0 > 2 { Poll::Ready(()) } else { Poll::Pending }
    }
}

#[inline(never)]
async fn task(id: u64) {
    Twice(0).await;
    println!("{}", id);
}

struct Idle;

impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

fn main() {
    let one = std::env::args().count() as u64;
    let sleeper = |id| { std::thread::sleep(Duration::from_millis(2)); id };
    let doubler = |id| id * 2;
    let works: Vec<&dyn Fn(u64) -> u64> = vec![&sleeper, &doubler];
    for id in one..4 {
        nap(Duration::from_millis(2 * one));
        println!("{}", apply(works[id as usize % 2], id));
    }
    let waker = Arc::new(Idle).into();
    let mut future: Pin<Box<dyn Future<Output = ()>>> = Box::pin(task(one));
    while future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {}
}
