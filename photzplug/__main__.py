from photzplug.cli import main

main()
