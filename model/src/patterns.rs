//! Sets of regular expressions that stay quick with the thousands that real skips files hold.
//!
//! One automaton for all of them would step through every pattern at every character. So a name is
//! first searched for literals that the patterns need, and only those patterns are tried.

use aho_corasick::AhoCorasick;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use regex::{Regex, RegexBuilder, RegexSetBuilder};
use regex_syntax::hir::literal::{ExtractKind, Extractor};
use regex_syntax::hir::{Hir, HirKind};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

/// For all patterns of a set together.
const MOST_COMPILED_BYTES: usize = 64 << 20;

/// Every match of a pattern holds one of these.
type Literals = Vec<Vec<u8>>;

#[derive(Debug)]
pub struct PatternSet {
    patterns: Vec<(String, OnceLock<Regex>)>,
    literals: AhoCorasick,
    /// The pattern of each literal.
    owners: Vec<usize>,
    /// The patterns that need no literal, and so are tried on every name.
    always_tried: Vec<usize>,
}

/// The set of these patterns. Planning and each column of a run ask for the same, and share it.
pub fn pattern_set<'a>(
    patterns: impl IntoIterator<Item = &'a String>,
) -> Result<Arc<PatternSet>, regex::Error> {
    static SETS: LazyLock<Cache<Vec<String>, Arc<PatternSet>>> = LazyLock::new(|| {
        let sets = Cache::builder().eviction_policy(EvictionPolicy::lru());
        let sets = sets.weigher(|patterns: &Vec<String>, _| patterns.len() as u32 + 1);
        sets.max_capacity(200_000).time_to_idle(Duration::from_secs(3600)).build()
    });
    let patterns: Vec<_> = patterns.into_iter().cloned().collect();
    SETS.try_get_with_by_ref(&patterns, || PatternSet::new(&patterns).map(Arc::new))
        .map_err(Arc::unwrap_or_clone)
}

impl PatternSet {
    fn new(patterns: &[String]) -> Result<Self, regex::Error> {
        // This checks their syntax and bounds their size, so that none can fail to compile later.
        RegexSetBuilder::new(patterns).size_limit(MOST_COMPILED_BYTES).build()?;
        let choices: Vec<_> = patterns.iter().map(|pattern| needed_literals(pattern)).collect();
        let mut uses: HashMap<&[u8], usize> = HashMap::new();
        for literal in choices.iter().flatten().flatten() {
            *uses.entry(literal).or_default() += 1;
        }
        // A literal that many patterns share, such as a row's name, would narrow nothing down.
        let rank = |literals: &&Literals| {
            let most_uses = literals.iter().map(|literal| uses[&literal[..]]).max();
            (most_uses, Reverse(literals.iter().map(Vec::len).min()))
        };
        let (mut literals, mut owners, mut always_tried) = (Vec::new(), Vec::new(), Vec::new());
        for (index, choice) in choices.iter().enumerate() {
            match choice.iter().min_by_key(rank) {
                Some(rarest) => literals.extend(rarest),
                None => always_tried.push(index),
            }
            owners.resize(literals.len(), index);
        }
        Ok(Self {
            patterns: patterns.iter().map(|pattern| (pattern.clone(), OnceLock::new())).collect(),
            literals: AhoCorasick::new(literals)
                .map_err(|_| regex::Error::CompiledTooBig(MOST_COMPILED_BYTES))?,
            owners,
            always_tried,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn is_match(&self, name: &str) -> bool {
        self.candidates(name).any(|index| self.regex(index).is_match(name))
    }

    /// The positions of the patterns that match.
    pub fn matches(&self, name: &str) -> BTreeSet<usize> {
        self.candidates(name).filter(|index| self.regex(*index).is_match(name)).collect()
    }

    pub fn pattern(&self, position: usize) -> &str {
        &self.patterns[position].0
    }

    fn candidates(&self, name: &str) -> impl Iterator<Item = usize> {
        let found = self.literals.find_overlapping_iter(name);
        found.map(|literal| self.owners[literal.pattern()]).chain(self.always_tried.iter().copied())
    }

    fn regex(&self, index: usize) -> &Regex {
        let (pattern, regex) = &self.patterns[index];
        let compile = || RegexBuilder::new(pattern).size_limit(usize::MAX).build();
        regex.get_or_init(|| compile().expect("it has compiled with the rest of its set"))
    }
}

/// Each way to tell by literals that the pattern cannot match: its ends, and each of its parts.
fn needed_literals(pattern: &str) -> BTreeSet<Literals> {
    let Ok(whole) = regex_syntax::parse(pattern) else { return BTreeSet::new() };
    let extract = |hir: &Hir, kind| {
        let found = Extractor::new().kind(kind).limit_total(32).extract(hir);
        let literals: Literals = found.literals()?.iter().map(|l| l.as_bytes().to_vec()).collect();
        literals.iter().all(|literal| !literal.is_empty()).then_some(literals)
    };
    let parts = if let HirKind::Concat(parts) = whole.kind() { &parts[..] } else { &[] };
    let starts = parts.iter().chain([&whole]).map(|hir| extract(hir, ExtractKind::Prefix));
    starts.chain([extract(&whole, ExtractKind::Suffix)]).flatten().collect()
}

/// The regex crate explains on several lines: the pattern, a marker, and the cause.
pub fn bad_pattern(place: &str, error: &regex::Error) -> String {
    let text = error.to_string();
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    match lines[..] {
        [_, pattern, _, cause] => {
            let cause = cause.trim_start_matches("error: ");
            format!("bad regular expression \"{pattern}\" in {place}: {cause}")
        }
        _ => format!("bad regular expression in {place}: {}", lines.join(" ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn a_name_is_tried_only_on_the_few_patterns_that_could_match_it() {
        let forms = ["^Row@test_N$", "Row@.*_N$", "(?i)^row@TEST_N$", r"^Row@\w+_N(_a|_b)?$"];
        for form in forms {
            let patterns: Vec<_> = (100..400).map(|n| form.replace('N', &n.to_string())).collect();
            let set = pattern_set(&patterns).unwrap();
            assert_eq!(set.matches("Row@test_123"), [23].into(), "{form}");
            assert!(set.candidates("Row@test_123").count() <= 2, "{form}");
            assert!(Arc::ptr_eq(&set, &pattern_set(&patterns).unwrap()));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_set_matches_as_its_patterns_do(
            patterns in vec(r"(\(\?i\))?\^?(([abé.]|\[ab\]|\(a\|b?\)|\(ab\))([?*+]|\{2\})?|\||\\b){0,4}\$?", 0..5),
            names in vec("[abAé ]{0,5}", 8),
        ) {
            let set = pattern_set(&patterns).unwrap();
            let plain: Vec<_> = patterns.iter().map(|pattern| Regex::new(pattern).unwrap()).collect();
            for name in &names {
                let expected: BTreeSet<_> = (0..plain.len()).filter(|i| plain[*i].is_match(name)).collect();
                prop_assert_eq!(set.is_match(name), !expected.is_empty(), "{}", name);
                prop_assert_eq!(set.matches(name), expected, "{}", name);
            }
        }
    }
}
