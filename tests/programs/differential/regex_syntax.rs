// A subject of tools/differential: the crate regex-syntax parses, translates and prints some patterns.
use regex_syntax::{ast, utf8::Utf8Sequences, ParserBuilder};

fn main() {
    let patterns = [
        r"^(?P<year>[0-9]{4})-(0[1-9]|1[0-2])\.x*?$",
        r"(?x) a+ # comment
          [^b-f&&[:alpha:]--c] \x41 \u{e9}{2,5}",
        r"(?i-u)tea|c(?:up|an)s?\b\d\W",
        r"(?s).[\n\]a-c~~b-d]\A",
        r"(unclosed[z-a]",
        r"a{3,1}",
    ];
    for pattern in patterns.iter() {
        if let Ok(tree) = ast::parse::Parser::new().parse(pattern) {
            println!("{}", tree);
        }
        let mut builder = ParserBuilder::new();
        match builder.build().parse(pattern) {
            Ok(translated) => println!("{}", translated),
            Err(error) => println!("{}", error),
        }
    }
    for sequence in Utf8Sequences::new('a', '\u{1f600}') {
        println!("{:?} {}", sequence, sequence.matches("é".as_bytes()));
    }
    println!("{}", regex_syntax::escape("1+1=[2]"));
}
