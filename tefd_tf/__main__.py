"""`python -m tefd_tf` is the `tefd` command."""

from tefd_tf.cli import main

if __name__ == "__main__":
    main()
