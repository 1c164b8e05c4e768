// Lines of Rust whose code the optimiser drops on the paths that run.
#[derive(Clone, Copy, Debug, Default)] // derived
struct Flags {
    wide: Option<bool>,
}

#[inline(never)]
fn keep(text: String, kept: &mut Vec<String>, wanted: bool) {
    {
        let own = text;
        if wanted {
            kept.push(own);
        }
    } // dropped
    std::hint::black_box(kept.len());
}

fn main() {
    let mut kept = Vec::new();
    for round in 0..5 {
        let flags = Flags::default();
        if std::hint::black_box(round) > 9 {
            println!("{:?} {:?}", flags, flags.wide);
        }
        keep(round.to_string(), &mut kept, std::hint::black_box(true));
    }
}
