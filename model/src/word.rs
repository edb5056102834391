//! Enums whose values are spelled the same way in files, messages and the database.

pub fn unknown<T: strum::VariantArray + ToString>(word: &str) -> String {
    let choices: Vec<_> = T::VARIANTS.iter().map(T::to_string).collect();
    format!("{word:?} is not one of {}", choices.join(", "))
}

/// Declares an enum that prints, parses and is stored as its variants' names in snake case.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident $variants:tt) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        #[strum(parse_err_ty = String, parse_err_fn = crate::word::unknown::<Self>)]
        $(#[$meta])*
        pub enum $name $variants

        impl $name {
            pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

            pub fn as_str(self) -> &'static str {
                self.into()
            }
        }
    };
}
