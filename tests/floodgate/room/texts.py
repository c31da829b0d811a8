SCRIPT = '"><script>document.title="ran"</script>'
