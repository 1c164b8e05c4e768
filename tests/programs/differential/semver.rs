// A subject of tools/differential that builds quickly: the crate semver matches versions against requirements.
use semver::{Version, VersionReq};

fn main() {
    let texts = ["1.2.3", "0.4.0-alpha.7+build.11", "1.10.0-rc.1", "1.10.0-rc.beta", "2.0", "01.0.0"];
    let mut versions = Vec::new();
    for text in texts.iter() {
        match Version::parse(text) {
            Ok(version) => versions.push(version),
            Err(error) => println!("{}", error),
        }
    }
    versions.sort();
    for text in [">=1.2.0, <1.9", "~1.10.0-rc.0", "^0.4.0-alpha", "1.*", "=1.2.3", "> 1 2"].iter() {
        match VersionReq::parse(text) {
            Ok(wanted) => {
                for version in &versions {
                    println!("{} {:>12} {}", wanted, version, wanted.matches(version));
                }
            }
            Err(error) => println!("{}", error),
        }
    }
}
